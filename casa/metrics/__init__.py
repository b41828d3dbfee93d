"""The metrics by name. `scoring` computes them; docs/metrics.md defines them."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Metric:
    summary: str
    lower_is_better: bool = False
    needs_labels: bool = True
    needs_events: bool = False
    """Phases are not enough: they must follow each other in one order."""
    percent: bool = True
    """A percentage; otherwise a fraction."""
    favours_clock: bool = False
    """Counting frames scores best, so no model should be chosen on it."""

    def loss(self, value: float) -> float:
        """`value`, signed so that lower is better."""
        return value if self.lower_is_better else -value


METRICS: dict[str, Metric] = {
    "event_error": Metric(
        summary="error of events carried along the DTW path, in % of the action's span",
        lower_is_better=True,
        needs_events=True,
    ),
    "event_error_nearest": Metric(
        summary="error of events carried by nearest neighbour, in % of the action's span",
        lower_is_better=True,
        needs_events=True,
    ),
    "cycle_error": Metric(
        summary="error of a round trip from a warped crop through another recording, in %",
        lower_is_better=True,
        needs_labels=False,
    ),
    "kendall_tau": Metric(
        summary="rank correlation of frame order and nearest neighbours",
        needs_labels=False,
        percent=False,
        favours_clock=True,
    ),
    "progress": Metric(
        summary="R² of a linear probe for the time to each event",
        needs_events=True,
        percent=False,
        favours_clock=True,
    ),
    **{
        f"classification_{share}": Metric(
            summary=f"phase accuracy of a classifier fitted on {share}% of the labels, in %"
        )
        for share in (10, 50, 100)
    },
    "classification_nearest": Metric(summary="phase accuracy of the nearest training frame, in %"),
    **{
        f"ap_{count}": Metric(
            summary=f"share of the {count} nearest frames in the same phase, in %"
        )
        for count in (5, 10, 15)
    },
}
