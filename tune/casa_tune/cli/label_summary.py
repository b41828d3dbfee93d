"""What `casa label` prints about its results."""

from collections import Counter
from collections.abc import Iterator, Sequence

from casa.aligner.labeling import Label, layout_for
from casa.data import Dataset
from casa.data.merge import listed

_TO_CHECK = 5


def summary(labels: Sequence[Label], dataset: Dataset) -> Iterator[str]:
    kind, names = layout_for(dataset)
    carried = sorted((one for one in labels if one.check), key=lambda one: one.confidence)
    what = "steps" if kind == "phases" else "events"
    yield f"{what} carried to {len(carried)} of {len(labels)} recordings"
    if kind != "events":
        width = max(len(one.recording.name) for one in labels)
        yield from (f"  {one.recording.name:{width}}  {_counts(one, names)}" for one in labels)
    if empty := [one.recording.name for one in labels if one.source == "none"]:
        yield f"Nothing was found in {len(empty)}: {listed(empty)}"
    if some := [one.recording.name for one in labels if 0 < sum(one.events < 0) < len(names)]:
        yield f"Some events were not found in {len(some)}, and stay empty: {listed(some)}"
    if carried:
        yield "Least sure:"
    for one in carried[:_TO_CHECK]:
        yield f"  check {one.recording.name}: confidence {one.confidence:.2f}, at {one.check}"


def _counts(label: Label, names: Sequence[str]) -> str:
    counts = Counter(finding.name for finding in label.findings)
    text = ", ".join(f"{counts[name]} {name}" for name in names if counts[name]) or "none"
    return text + " (given)" * (label.source == "given")
