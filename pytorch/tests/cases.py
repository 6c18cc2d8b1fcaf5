"""What both packages must take and refuse alike. tests/steering runs it on rlf_jax too."""

import numpy as np

FACTOR = 0.18215
Z = 4 * np.random.default_rng(0).standard_normal((2, 4, 6, 8)).astype(np.float32)
BY_CHANNEL = {
    "scaling_factor": [0.1, 0.2, 0.3, 0.4],
    "shift_factor": np.arange(4.0).reshape(4, 1, 1),
}

# Latents, arguments, and the grid of the result.
TAKEN = {
    "a flip": (Z, {"flip": True}, (6, 8)),
    "all at once": (Z, {"flip": True, "degrees": 30, "scale": 1.2, "shift": (0.3, -1)}, (6, 8)),
    "by row": (Z, {"flip": np.array([True, False]), "angle": np.array([0.5, -2])}, (6, 8)),
    "one row still": (Z, {"flip": [False, True]}, (6, 8)),
    "shifts by row": (Z, {"shift": [(1, 0), (2.5, 0)]}, (6, 8)),
    "nothing said": (Z, {"angle": None, "shift_factor": None, "scaling_factor": None}, (6, 8)),
    "degrees past a full turn": (Z, {"degrees": 725}, (6, 8)),
    "a pipeline's": (Z * FACTOR, {"degrees": -10, "scaling_factor": FACTOR}, (6, 8)),
    "scaled by channel": (Z / 4, {"flip": True, **BY_CHANNEL}, (6, 8)),
    "a grid of zeros": (0 * Z, {"flip": True}, (6, 8)),
    "twice the size": (Z, {"size": (12, 16)}, (12, 16)),
    "half the size": (Z, {"size": (3, 4)}, (3, 4)),
    "a box": (Z, {"box": (0.5, 1.25, 3.2, 4.4)}, (3, 4)),
    "stretched boxes": (
        Z,
        {"box": [(0, 0, 5, 8), (1, 2.5, 4, 4.5)], "size": (6, 8), "degrees": 5},
        (6, 8),
    ),
    "a quarter turn, whole": (Z, {"degrees": 90, "expand": True}, (8, 6)),
    "moments": (np.concatenate([Z, -Z], 1), {"scale": 0.8, "moments": True}, (6, 8)),
    "as fast-DiT stores them": (Z[:, None], {"flip": np.array([True, False])}, (6, 8)),
    "flips shaped for where": (Z, {"flip": np.array([1, 0]).reshape(2, 1, 1, 1)}, (6, 8)),
    "one latent": (Z[0], {"flip": True}, (6, 8)),
    "no latent": (Z[:0], {"flip": True}, (6, 8)),
}

# Latents, arguments, and what the refusal names.
REFUSED = {
    "scaled in secret": (Z * FACTOR, {}, "scaling_factor"),
    "not scaled as said": (Z, {"scaling_factor": FACTOR}, "scaling_factor"),
    "a factor of 0": (Z, {"scaling_factor": 0}, "above 0"),
    "three factors": (Z, {"scaling_factor": [1, 2, 3]}, "each of 4 channels"),
    "moments in secret": (np.concatenate([Z, Z], 1), {}, "moments=True"),
    "another number of channels": (Z[:, :3], {}, "4 channels"),
    "a video": (np.zeros((1, 16, 4, 6, 8), np.float32), {}, "video"),
    "no cells": (Z[:, :, :0], {}, "no cells"),
    "NaN": (Z * np.nan, {}, "NaN"),
    "integers": (Z.astype(int), {}, "floats"),
    "degrees as radians": (Z, {"angle": 10}, "degrees"),
    "two turns": (Z, {"angle": 1, "degrees": 1}, "not both"),
    "a word": (Z, {"degrees": "ten"}, "degrees must be a number"),
    "half a flip": (Z, {"flip": 0.5}, "True or False"),
    "no scale": (Z, {"scale": 0}, "scale must"),
    "too large a scale": (Z, {"scale": 4}, "fitted on 0.5 to 2"),
    "too large together": (Z, {"scale": 1.5, "size": (9, 12)}, "2.25 times"),
    "too small a size": (Z, {"size": (2, 3)}, "fitted on"),
    "too much stretch": (Z, {"size": (6, 12)}, "ratio"),
    "a size in halves": (Z, {"size": (6.5, 8)}, "whole numbers"),
    "one shift": (Z, {"shift": 3}, "two numbers"),
    "shifts either way": (Z, {"shift": (np.ones(2), np.zeros(2))}, "one array"),
    "a box in pixels": (Z, {"box": (0, 0, 48, 64)}, "inside the grid"),
    "boxes of two sizes": (Z, {"box": [(0, 0, 4, 4), (0, 0, 5, 5)]}, "need a size"),
    "two expanded grids": (Z, {"degrees": [0, 90], "expand": True}, "same grid"),
    "three motions for two": (Z, {"angle": np.zeros(3)}, "leading axes"),
    "more motions than latents": (Z[0], {"flip": [True, False]}, "leading axes"),
    "rows or columns": (np.stack([Z, Z]), {"flip": [True, False]}, "leading axes"),
}
