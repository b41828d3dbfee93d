"""One training loop for every recipe.

Each step, the host draws which frames each view shows (`sampler`) and packs them into a few fixed
shapes (`shapes`). The device gathers and augments them (`casa.augment`), runs the network and
the loss (`casa.losses`), and updates the weights (`engine`). A `Run` adds validation and a state
that can be saved. `fitting` and `key` need no torch, so that planning is quick.
"""
