"""How MLflow's pages open on a plan: the columns, order and charts of its saved view, and links."""

import json
from typing import Any
from urllib.parse import quote

from casa_tune.store.records import Plan

VIEW = "casa"
VIEW_TAG = f"mlflow.sharedViewState.{VIEW}"
NOTE_TAG = "mlflow.note.content"
ENTRANCE = "/casa"
"""On casa's own server: the page that makes the saved views the browser's own."""
_MODE = "workflowType=machine_learning"  # MLflow's first mode is about generative models
_LEADING = ("attributes.`Run Name`", "attributes.`Created`", "duration")
_FIRST = "Objective"
_FOLDED = ("test", "val", "train", "val_curve", "Model metrics")


def saved_view(plan: Plan) -> str:
    """The arms with their scores. Of the charts, only the objective's are open."""
    objectives = list(dict.fromkeys(cell.objective for cell in plan.cells))
    scores = [f"{split}/{name}" for name in objectives for split in ("val", "test")]
    tags = {"best": 110, "verdict": 200, "difference": 135, "test": 125}
    widths = {f"tags.`{name}`": width for name, width in tags.items()}
    widths |= {"attributes.`Dataset`": 190} | {f"metrics.`{name}`": 140 for name in scores}
    curves = [*(f"val_curve/{name}" for name in objectives), "train/loss"]
    charts = [_chart("LINE", name) for name in curves] + [_chart("BAR", name) for name in scores]
    sections = [
        {"uuid": name, "name": name, "display": name == _FIRST, "isReordered": True}
        for name in (_FIRST, *_FOLDED)
    ]
    return json.dumps(
        {
            "selectedColumns": list(widths),
            "columnOrder": [*_LEADING, *widths],
            "columnWidths": widths,
            "compareRunCharts": charts,
            "compareRunSections": sections,
            "isAccordionReordered": True,
        }
    )


def _chart(kind: str, metric: str) -> dict[str, Any]:
    chart = {"uuid": metric, "type": kind, "metricKey": metric, "metricSectionId": _FIRST}
    axes = {"xAxisKey": "step", "scaleType": "linear", "xAxisScaleType": "linear", "range": {}}
    return chart | {"displayName": metric, "lineSmoothness": 0} | (axes if kind == "LINE" else {})


def runs_link(server: str, experiment: str, own: bool) -> str:
    """`own`: casa started the server. A team's shows the saved view only until the page is left."""
    view = "" if own else f"viewStateShareKey={VIEW}&"
    return _link(server, own, f"experiments/{experiment}/runs?{view}{_MODE}")


def model_link(server: str, name: str, own: bool) -> str:
    return _link(server, own, f"models/{quote(name, safe='')}?{_MODE}")


def _link(server: str, own: bool, page: str) -> str:
    return f"{server.rstrip('/')}{ENTRANCE if own else '/'}#/{page}"
