"""`train.init`: starting from the weights of an earlier model."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from casa.aligner import checkpoint
from casa.config import Config, restore
from casa.data.dataset import Dataset
from casa.data.seen import Seen, unseen
from casa.data.splits import Splits, split
from casa.errors import InputError, SettingError
from casa.preprocess.normalize import Normalizer
from casa.training.fitting import acts, fit_to_data, prepared

# These leave the weights' meaning alone.
_FREE = ("model.timeline", "model.embed_after_head")


def with_initial(config: Config) -> Config:
    """The config with the file that `train.init` names read into it."""
    name = config.train.init
    if name is None or config.initial is not None:
        return config
    if name.startswith("models:/"):
        raise SettingError(
            "train.init",
            f"train.init: {name} is in a store, which casa.train does not read. Save it first: "
            f'casa_tune.load_model("{name}").save("start.safetensors")',
        )
    return replace(config, initial=read_checkpoint(name))


def read_checkpoint(name: str) -> bytes:
    if not (path := Path(name).expanduser()).is_file():
        raise SettingError("train.init", f"train.init: there is no checkpoint file {name}")
    return path.read_bytes()


class Initial:
    """The earlier model, checked against the run that starts from it."""

    def __init__(self, config: Config, dataset: Dataset) -> None:
        self._name, self._dataset = config.train.init, dataset
        try:
            self._header, self._arrays = checkpoint.load(
                "model", config.initial or b"", str(self._name)
            )
        except InputError as error:
            raise SettingError("train.init", f"train.init: {error}") from None
        self._config, config = restore(self._header["settings"]), fit_to_data(config, dataset)
        theirs, ours = (
            Normalizer.from_json(self._header["normalizer"]),
            prepared(dataset, config.data)[1],
        )
        if (theirs.keys, theirs.dims) != (ours.keys, ours.dims):
            raise self._error(
                f"takes these joints in {theirs.dims}D, in this order: {', '.join(theirs.joints)}. "
                f"{dataset.name} gives {len(ours.joints)} in {ours.dims}D; "
                "data.joints chooses and orders them"
            )
        changed = [
            f"{key} {self._header['settings'].get(key, self._config[key])}"
            for key in config.model.declared()
            if key not in _FREE and acts(key, config) and config[key] != self._config[key]
        ]
        if changed:
            raise self._error(
                f"is another network. Set what it was trained with: {', '.join(changed)}"
            )

    def weights(self, fresh: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Its weights in place of the `fresh` ones. Those that it lacks, as of a new loss, stay."""
        for name in fresh.keys() & self._arrays.keys():
            if (theirs := self._arrays[name].shape) != (ours := np.atleast_1d(fresh[name]).shape):
                raise self._error(
                    f"has {name} of shape {list(theirs)}, where this run has {list(ours)}"
                )
        encoder = f"{self._config.model.encoder}/"
        if odd := [name for name in fresh.keys() ^ self._arrays.keys() if name.startswith(encoder)]:
            raise self._error(f"is another network: only one of the two has {min(odd)}")
        return {name: self._arrays.get(name, own) for name, own in fresh.items()}

    @cached_property
    def seen(self) -> Seen | None:
        """What it was trained on. An older checkpoint only says which dataset that was."""
        if self._header.get("seen"):
            return Seen.load(self._header["seen"], self._arrays)
        if self._header["info"].get("data") == self._dataset.digest:
            return Seen.of(self._dataset, split(self._dataset, self._config.data))
        return None

    def held_out(self, splits: Splits) -> Splits:
        """`splits` without the validation and test recordings that it has seen."""
        own_training = splits.validation == splits.train
        try:
            validation = (
                splits.validation
                if own_training
                else unseen(self.seen, self._dataset, splits.validation, "validation").recordings
            )
            return splits._replace(
                validation=validation, test=unseen(self.seen, self._dataset, splits.test).recordings
            )
        except InputError as error:
            raise self._error(f"cannot be used here: {error}") from None

    def _error(self, cause: str) -> SettingError:
        return SettingError("train.init", f"train.init: {self._name} {cause}")
