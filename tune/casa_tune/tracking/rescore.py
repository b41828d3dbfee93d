"""A script for a fresh process: load a packaged model, without Ray, and score it again.

python -P rescore.py MODEL_FOLDER DATASET.npz OBJECTIVE     prints the validation score
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any


class Served:
    """Embeds through the model's `predict`, as its users will."""

    def __init__(self, model: Any):
        self._model, self._aligner = model, model.unwrap_python_model().aligner
        self.files = model.unwrap_python_model().files
        self.config, self.seen = self._aligner.config, self._aligner.seen

    def embed_all(self, recordings: Sequence[Any], online: bool = False) -> list[Any]:
        if online:
            return self._aligner.embed_all(recordings, online)
        return [
            self._model.predict(r.positions, {"joints": list(r.joints), "fps": r.fps or 0.0})
            for r in recordings
        ]


def main(folder: str, data: str, objective: str) -> None:
    sys.modules.update(dict.fromkeys(("ray", "casa_tune")))  # type: ignore[arg-type]
    from mlflow.pyfunc import load_model

    model = Served(load_model(folder))

    import casa

    if not Path(casa.__file__).resolve().is_relative_to(Path(folder).resolve()):
        raise SystemExit(f"the model ran on {casa.__file__}, not on the code that it carries")
    from casa.config import flatten, restore
    from casa.config.plugins import read_plugins

    # The objective may be a plugin's metric.
    plugins = read_plugins(file for name, file in model.files.items() if name != "checkpoint")
    config = restore(flatten(model.config), plugins)
    scores = casa.evaluate(model, casa.load_dataset(data), config, "validation", [objective])
    print(scores[objective])


if __name__ == "__main__":
    main(*sys.argv[1:])
