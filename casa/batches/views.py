"""The views of one step, as the host draws them."""

from dataclasses import dataclass

import numpy as np

DRAWS = 32  # uniform numbers per view, from which the device takes its noise


@dataclass(frozen=True)
class Views:
    """B first views, then their B second views. Rows follow one another in that order."""

    recording: np.ndarray  # [2B]
    lengths: np.ndarray  # [2B]
    draws: np.ndarray  # [2B, DRAWS]
    time: np.ndarray  # [rows]: the fractional frame of the recording that a row shows
    target: np.ndarray  # [rows]: the fractional row of the other view that shows the same moment
    weight: np.ndarray  # [rows]: a row's share of the loss
