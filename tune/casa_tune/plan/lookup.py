"""Where a spec's results are."""

import os

from casa_tune.store import Store, open_store
from casa_tune.store.submissions import store_for

Location = str | os.PathLike[str]


def locate(spec: Location, store: Store | Location | None) -> tuple[Store, str]:
    """The store that has the results of `spec`, a file or a name, and the name they are under."""
    from casa_tune.spec import spec_name

    name = spec_name(spec)
    return open_store(store or store_for(None, name)), name
