"""One training loop for every recipe.

Each step, the host draws which frames each view shows (`views`) and packs them into a few fixed
shapes (`batch`). The device gathers and augments them (`casa.augment`), runs the network and
the loss (`casa.losses`), and updates the weights (`engine`). A `Run` adds validation and a state
that can be saved.
"""

from casa.training.loop import drive, train
from casa.training.run import Run

__all__ = ["Run", "drive", "train"]
