"""The flexible alignment beside DTW, and the live stream beside both, on a dataset with events.

    python benchmarks/alignment.py DATA [MODEL...] [--split test|train] [--pairs N]

For pairs (A, B) of the scored split, A's events are carried to B. The error is their mean distance
from B's true events, in % of B's span. An unmatched frame takes the match of the nearest matched
one or, in a stream, the last place given. A is whole, cut to its middle half of the events, played
three times, or has its halves swapped. "B cut" ends B at its middle event, and gives the share of
A's frames, from the next event to the last, that stay unmatched.
"""

import argparse
import time
from dataclasses import replace

import numpy as np
from labeling import cut, parts

import casa
from casa.align import carry
from casa.aligner.baselines import BASELINES, baseline
from casa.config import resolve


def rearranged(recording, frames):
    """The recording with these of its frames, and (frame, event) for each event among them."""
    events = [
        (at, k) for k, own in enumerate(recording.events) for at in np.flatnonzero(frames == own)
    ]
    return replace(recording, positions=recording.positions[frames], events=None), np.array(events)


CHANGES = {
    "whole": lambda frames, events: frames,
    "a part": lambda frames, events: frames[
        events[len(events) // 4] : events[-1 - len(events) // 4] + 1
    ],
    "three times": lambda frames, events: np.tile(frames, 3),
    "halves swapped": lambda frames, events: np.roll(frames, -events[len(events) // 2 - 1]),
}


def error(places, kinds, b):
    return 100 * np.abs(places - b.events[kinds]).mean() / np.ptp(b.events)


def offline(model, a, b, change, method):
    changed, events = rearranged(a, change(np.arange(len(a)), a.events))
    path = model.align(changed, b, method)
    if not len(path):
        return error(len(b) / 2, events[:, 1], b)
    nearest = path[np.abs(path[:, :1] - events[:, 0]).argmin(0), 0]
    return error(carry(path, nearest), events[:, 1], b)


def unmatched(model, a, b):
    middle = len(b.events) // 2
    path = model.align(a, cut(b, 0, b.events[middle - 1] + 1))
    return 100 * np.mean(~np.isin(np.arange(a.events[middle], a.events[-1]), path[:, 0]))


def online(model, a, b, times):
    """The error in the last of so many repetitions, and the milliseconds of a push in it."""
    stream, place = model.stream(b), 0
    for _ in range(times):
        start, places = time.process_time(), []
        for joints in model.normalizer_for(b).select(a):
            frame = stream.push(joints).frame
            places.append(place := place if frame is None else frame)
    cost = 1000 * (time.process_time() - start) / len(a)
    return error(np.array(places)[a.events], slice(None), b), cost


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("models", nargs="*", default=["pose"])
    parser.add_argument("--split", choices=("test", "train"), default="test")
    parser.add_argument("--pairs", type=int, default=100)
    parser.add_argument("--streams", type=int, default=28, help="pairs that are streamed too")
    options = parser.parse_args()
    dataset = casa.load_dataset(options.data)
    scored, random = parts(dataset, options.split)[1], np.random.default_rng(0)
    pairs = [[scored[i] for i in random.permutation(len(scored))[:2]] for _ in range(options.pairs)]
    for name in options.models:
        model = baseline(name, dataset, resolve()) if name in BASELINES else casa.load_model(name)
        print(name)
        for title, change in CHANGES.items():
            flexible, dtw = (
                np.mean([offline(model, a, b, change, method) for a, b in pairs])
                for method in ("flexible", "dtw")
            )
            print(f"  {title:16} flexible {flexible:5.1f}   dtw {dtw:5.1f}", flush=True)
        print(f"  B cut: {np.mean([unmatched(model, a, b) for a, b in pairs]):.0f}% unmatched")
        if streamed := pairs[: options.streams]:
            dtw = np.mean([offline(model, a, b, CHANGES["whole"], "dtw") for a, b in streamed])
            for times in (1, 3):
                live, cost = np.mean([online(model, a, b, times) for a, b in streamed], axis=0)
                print(f"  stream, round {times}: {live:.1f} (dtw {dtw:.1f}), {cost:.1f} ms a push")


if __name__ == "__main__":
    main()
