"""Where a spec's results are, and which of an arm's runs stands for it."""

import os
from collections.abc import Mapping

from casa.metrics import METRICS
from casa_tune.records import Cell, Result
from casa_tune.store import Store, open_store
from casa_tune.submissions import store_for

Location = str | os.PathLike[str]


def locate(spec: Location, store: Store | Location | None) -> tuple[Store, str]:
    """The store that has the results of `spec`, a file or a name, and the name they are under."""
    from casa_tune.spec import spec_name

    name = spec_name(spec)
    return open_store(store or store_for(None, name)), name


def ranked_runs(cell: Cell, results: Mapping[str, Result]) -> list[Result]:
    """The cell's finished runs, the best by validation first."""
    scored = [
        (METRICS[cell.objective].loss(score), index)
        for index, key in enumerate(cell.keys)
        if key in results and (score := results[key].score) is not None
    ]
    return [results[cell.keys[index]] for _, index in sorted(scored)]
