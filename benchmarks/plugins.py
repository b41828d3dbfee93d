"""What a plugin that does nothing costs a step that takes its batch in one piece.

python benchmarks/plugins.py [DATA]
"""

import statistics
import sys
import time

import torch

from casa import load_dataset
from casa.config import resolve
from casa.config.plugins import Plugin
from casa.training.run import Run

IDLE = Plugin(
    "idle.py",
    """
import casa

@casa.augmentation
def same(poses, mask, skeleton):
    return poses

@casa.loss
def nothing(z, batch):
    return 0 * z.sum()
""",
)
CASES = {"none": {}, "augmentation": {"augment.same": True}, "loss": {"loss.nothing": 1}}
TURNS, STEPS = 12, 4

torch.set_num_threads(1)
dataset = load_dataset(sys.argv[1] if sys.argv[1:] else "demo")
for recipe, more in (("robust", {}), ("paper", {"train.batch_size": 16})):
    runs = {
        name: Run(dataset, resolve({"recipe": recipe} | more | own, IDLE))
        for name, own in CASES.items()
    }
    for run in runs.values():
        run.step()  # loads the kernels
    times = {name: [] for name in runs}
    for turn in range(TURNS):
        # Whoever meets a shape first pays for planning its products, so the order rotates.
        for name in [*runs, *runs][turn % len(runs) :][: len(runs)]:
            run = runs[name]
            run.sampler.one_piece, started = True, time.process_time()
            for step in range(turn * STEPS, (turn + 1) * STEPS):
                run.engine.step(run.sampler.draw(step), run.optimizer.rates(step))
            times[name].append(1000 * (time.process_time() - started) / STEPS)
    ratios = {name: sum(own) / sum(times["none"]) for name, own in times.items()}
    others = ", ".join(
        f"{name} {ratio - 1:+.0%}" for name, ratio in ratios.items() if name != "none"
    )
    print(f"{recipe}: {statistics.mean(times['none']):.1f} ms of CPU a step; {others}")
