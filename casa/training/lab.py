import numpy as np
from casa.align import Frames, carry
from casa.timeline import Timeline


def aligner(embeddings, kind):
    if kind == "dtw":
        frames = [Frames(e, np.zeros(e.shape[1]), np.float32) for e in embeddings]

        def aligned(a, b):
            path = frames[a].warp(frames[b])[0]
            return [
                (carry(p, np.arange(n)), np.ones(n))
                for p, n in ((path, len(frames[a])), (path[:, ::-1], len(frames[b])))
            ]

        return aligned
    line = Timeline.fit(embeddings)
    places = [line.place(e) for e in embeddings]
    sharp = line.trust

    def one(a, b):
        p, q = places[a], places[b]
        trust = (p >= q[0]) & (p <= q[-1])
        if kind == "confident":
            trust = trust * np.minimum(1, 3 * np.interp(p, np.arange(len(sharp)), sharp))
        return np.interp(p, q, np.arange(len(q))), trust * 1.0

    return lambda a, b: [one(a, b), one(b, a)]
