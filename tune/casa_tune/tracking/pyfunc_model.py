"""The script inside a promoted model. MLflow runs it beside a copy of `casa`, with no pickle."""

from typing import Any

import numpy as np
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext

from casa.aligner import load_model
from casa.data.dataset import Recording, as_positions, unnamed
from casa.errors import InputError


class CasaModel(PythonModel):
    """Raw joints [frames, joints, dims] in, one embedding per frame out.

    `unwrap_python_model().aligner` is the whole model, with `embed`, `align` and `stream`.
    """

    def load_context(self, context: PythonModelContext) -> None:
        self.files = context.artifacts
        encoders = [file for name, file in self.files.items() if name.startswith("encoder-")]
        self.aligner = load_model(self.files["checkpoint"], encoders)

    def predict(
        self,
        context: PythonModelContext,
        model_input: np.ndarray,
        params: dict[str, Any] | None = None,
    ) -> np.ndarray:
        params = params or {}
        try:
            positions = as_positions(np.asarray(model_input))
            joints = tuple(params.get("joints") or unnamed(positions.shape[1]))
            return self.aligner.embed(
                Recording("the input", positions, joints, fps=params.get("fps") or None)
            )
        except InputError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None


set_model(CasaModel())
