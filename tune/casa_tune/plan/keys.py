"""From a cell's settings to its config and keys, with the files and the code that decide them."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from hashlib import sha256
from typing import Any, Self

from casa.config import Config, resolve
from casa.config.plugins import Plugin
from casa.data.dataset import Dataset
from casa.training.code import Code, current_code
from casa.training.fitting import fit_to_data
from casa.training.key import scoring_key, training_key
from casa_tune.spec import Spec
from casa_tune.store import Store, open_store
from casa_tune.store.inputs import reference, stored_initial, stored_plugins
from casa_tune.store.promoted import find_version
from casa_tune.store.records import BASELINES, Plan, content_key


@dataclass(frozen=True)
class Planner:
    code: Code
    plugins: tuple[Plugin, ...] = ()
    initials: dict[str, bytes] = field(default_factory=dict)
    """The checkpoint behind each value of `train.init`."""
    test_digest: str | None = None

    @classmethod
    def of_spec(cls, spec: Spec, store: Store | None = None) -> Self:
        """`store` is where `models:/` names are looked up."""
        key = "train.init"
        places: dict[Any, tuple[str, ...]] = {spec.base.get(key): ("base", key)}
        places |= {arm.get(key): ("arms", name, key) for name, arm in spec.arms.items()}
        places |= dict.fromkeys(spec.grid.get(key, ()), ("grid", key))
        places |= dict.fromkeys(spec.space.get(key, {}).get("choice", ()), ("search", key))
        initials = {}
        for name, place in places.items():
            if name:
                with spec.blamed(place):
                    initials[name] = read_initial(name, store)
        return cls(current_code(), spec.loaded, initials)

    @classmethod
    def of_plan(cls, plan: Plan, store: Store) -> Self:
        initials = {name: stored_initial(store, digest) for name, digest in plan.initials.items()}
        return cls(
            Code(*plan.code),
            stored_plugins(store, plan.plugins),
            initials,
            plan.cells[0].test_digest,
        )

    @property
    def plan_fields(self) -> dict[str, Any]:
        return {
            "code": list(self.code),
            "plugins": [reference(plugin) for plugin in self.plugins],
            "initials": {name: sha256(each).hexdigest() for name, each in self.initials.items()},
        }

    def resolve(self, settings: Mapping[str, Any]) -> Config:
        config = resolve(settings, self.plugins)
        return replace(config, initial=self.initials.get(config.train.init or ""))

    def config(self, settings: Mapping[str, Any], dataset: Dataset) -> Config:
        return fit_to_data(self.resolve(settings), dataset)

    def run_keys(
        self,
        config: Config,
        dataset: Dataset,
        objective: str,
        seeds: Iterable[int],
    ) -> list[str]:
        scoring = scoring_key(config, self.code, self.test_digest)
        return [
            training_key(replace(config, seed=seed), dataset, objective, self.code) + scoring
            for seed in seeds
        ]

    def baseline_keys(self, config: Config, dataset: Dataset) -> dict[str, str]:
        # A baseline is scored on what the arms are, which leaves out what `train.init` has seen.
        initial = config.initial and sha256(config.initial).hexdigest()
        scoring = scoring_key(config, self.code, self.test_digest)
        decisive = [
            self.code,
            dataset.digest,
            asdict(config.data),
            asdict(config.eval),
            initial,
            scoring,
        ]
        return {name: content_key([name, *decisive]) for name in BASELINES}


def read_initial(name: str, store: Store | None) -> bytes:
    """The checkpoint that a value of `train.init` names."""
    from casa.training.initial import read_checkpoint

    if not name.startswith("models:/"):
        return read_checkpoint(name)
    opened = open_store(store)
    return find_version(opened, name).checkpoint(opened)
