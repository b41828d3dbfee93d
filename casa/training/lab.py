import numpy as np
from casa.align import Frames, carry


def aligner(embeddings, groups):
    frames = [Frames(e, np.zeros(e.shape[1]), np.float32) for e in embeddings]

    def aligned(a, b):
        path = frames[a].warp(frames[b])[0]
        return [
            (carry(p, np.arange(n)), np.ones(n))
            for p, n in ((path, len(frames[a])), (path[:, ::-1], len(frames[b])))
        ]

    return aligned
