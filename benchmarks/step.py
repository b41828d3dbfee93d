"""Time a training step of the paper's recipe beside plain PyTorch, on the paper's three shapes.

    python benchmarks/step.py [--device cuda] [--shapes penn h2o ikea] [--together 8]

Augmentation and the optimizer are included. It needs only what `casa` itself needs.
"""

import argparse
import statistics
import time

import numpy as np
import torch
from plain import plain_stepper

from casa.config import resolve
from casa.data.dataset import Dataset, Recording
from casa.training.run import Run

# recordings, mean and most frames, joints, batch, heads
SHAPES = {
    "penn": (103, 82, 243, 25, 64, 15),
    "h2o": (27, 480, 865, 42, 32, 21),
    "ikea": (61, 2400, 4078, 17, 4, 17),
}
TORSO = ["left_shoulder", "right_shoulder", "left_hip", "right_hip"]


def random_walks(count, mean, most, joints):
    random = np.random.default_rng(0)
    lengths = random.gamma(6, mean / 6, count)
    for _ in range(20):  # hold the mean while the longest is cut or stretched to `most`
        lengths = np.minimum(lengths * mean / lengths.mean(), most)
        lengths[lengths.argmax()] = most
    names = (*TORSO, *(f"marker_{n}" for n in range(joints - len(TORSO))))
    rest = random.normal(0, 0.5, (joints, 3))
    walks = [rest + random.normal(0, 0.01, (round(n), joints, 3)).cumsum(0) for n in lengths]
    recordings = tuple(Recording(str(n), w, names, split="train") for n, w in enumerate(walks))
    return Dataset("random walks", recordings, names)


def paper_settings(shape):
    *_, batch, heads = SHAPES[shape]
    settings = {"recipe": "paper", "data.validation": 0, "train.steps": 10**6}
    return settings | {"model.heads": heads, "train.batch_size": batch}


def milliseconds(contenders, device, seconds):
    """The median time of each step function. They take turns, so that noise hits all alike."""

    # On one thread, CPU time is the same, and other programs disturb it less.
    alone = device == "cpu" and torch.get_num_threads() == 1
    clock = time.process_time if alone else time.perf_counter

    def timed(step, count):
        started = clock()
        for _ in range(count):
            step()
        if device == "cuda":
            torch.cuda.synchronize()
        return (clock() - started) / count

    counts = {}
    for name, step in contenders.items():
        timed(step, 40 if device == "cuda" and name != "plain" else 1)
        counts[name] = max(1, round(seconds / 5 / timed(step, 1)))
    rounds = [
        {name: timed(step, counts[name]) for name, step in contenders.items()} for _ in range(5)
    ]
    return {name: 1000 * statistics.median(r[name] for r in rounds) for name in contenders}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--eager", action="store_true", help="on a GPU, no Triton and no graph")
    parser.add_argument("--together", type=int, default=8, help="runs that share a GPU")
    parser.add_argument("--seconds", type=float, default=None, help="spent timing each figure")
    args = parser.parse_args()
    on_gpu = args.device == "cuda"
    print(torch.cuda.get_device_name() if on_gpu else f"{torch.get_num_threads()} CPU threads")

    for name in args.shapes:
        *size, batch, heads = SHAPES[name]
        dataset = random_walks(*size)
        five = paper_settings(name) | {
            "train.device": args.device,
            "train.precision": args.precision,
            "train.gpu_kernels": not args.eager,
        }
        three = five | {"augment.angle": False, "augment.vposer": False}
        alone = Run(dataset, resolve(three))
        contenders = {
            "plain": plain_stepper(alone.corpus.poses, heads, batch, args.device),
            "casa": alone.step,
            "five": Run(dataset, resolve(five)).step,
        }
        if on_gpu:
            runs = [Run(dataset, resolve(three | {"seed": n})) for n in range(args.together)]
            contenders["together"] = lambda runs=runs: [run.step() for run in runs]
        ms = milliseconds(contenders, args.device, args.seconds or (1 if on_gpu else 8))
        shared = (
            f"; {ms['together'] / args.together:.2f} ms a run of {args.together}" if on_gpu else ""
        )
        print(
            f"{name:5} plain {ms['plain']:.1f} ms; casa in {alone.engine.dtype} "
            f"{ms['casa']:.2f} ms ({ms['plain'] / ms['casa']:.1f}×); all five augmentations "
            f"{ms['five'] / ms['casa'] - 1:+.0%}{shared}",
            flush=True,
        )


if __name__ == "__main__":
    main()
