"""Seeded movies with known motion: varied scenes, doses and models, under the faults of real instruments."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from support.scenes import corner_error, motion, moved, texture

MARGIN = 40


def spots(rng, shape, count, sigma):
    points = np.zeros(shape)
    points[tuple(rng.integers(0, shape, (count, 2)).T)] = rng.uniform(0.3, 1, count)
    return ndimage.gaussian_filter(points, sigma) * 2 * np.pi * sigma**2


def beads(rng, shape, count):
    rows, columns = np.indices(shape)
    places = np.array(shape) / 2 + rng.uniform(-22, 22, (count, 2))
    sigma = rng.uniform(1.5, 6)
    return 0.05 + sum(5 * np.exp(-((rows - y) ** 2 + (columns - x) ** 2) / 2 / sigma**2) for y, x in places)


def lattice(rng, shape):
    rows, columns = np.indices(shape)
    wave, first = 2 * np.pi / rng.uniform(9, 16), rng.uniform(0, np.pi)
    angles = first + np.radians([(0, 90), (0, 60, 120)][rng.integers(2)])
    return 3.2 + sum(np.cos(wave * (columns * np.cos(angle) + rows * np.sin(angle))) for angle in angles)


def walls(rng, shape):
    field = ndimage.gaussian_filter(rng.normal(size=shape), rng.uniform(4, 6))
    return 0.2 + ndimage.gaussian_filter(np.exp(-((4 * field / field.std()) ** 2)), 0.9)


# Each is of about 1, and never negative.
SCENES = {
    "texture": lambda rng, shape: 0.1 + 2 * texture(shape, rng.integers(1 << 30), rng.uniform(0.9, 2)),
    "cells": lambda rng, shape: 0.5 + spots(rng, shape, shape[0] * shape[1] // 300, rng.uniform(2, 3.5)),
    "walls": walls,
    "one bead": lambda rng, shape: beads(rng, shape, 1),
    "two beads": lambda rng, shape: beads(rng, shape, 2),
    "lattice": lattice,
}
RICH = ("texture", "cells", "walls")


def field_stop(rng, frames):
    rows, columns = np.indices(frames.shape[1:])
    radius = np.hypot(rows - rows.mean(), columns - columns.mean())
    return (frames + rng.uniform(0, 3)) * ndimage.gaussian_filter(1.0 * (radius < 0.47 * min(rows.shape)), 1) + 0.02


def dust(rng, frames):
    return (frames + rng.uniform(0, 3)) * np.exp(-1.5 * spots(rng, frames.shape[1:], 6, rng.uniform(1, 2.5)))


def pattern(rng, frames):
    grain = ndimage.gaussian_filter(rng.normal(size=frames.shape[1:]), rng.uniform(0, 1))
    return (frames + rng.uniform(0, 2)) * np.exp(rng.uniform(0.03, 0.12) * grain / grain.std())


def bleaching(rng, frames):
    return frames * np.linspace(1, rng.uniform(0.3, 0.8), len(frames))[:, None, None]


def other_contrast(rng, frames):
    inverted = rng.random() < 0.5
    frames[1:] = frames.max() - frames[1:] + 0.1 if inverted else 0.2 + np.abs(frames[1:] - np.median(frames)) * 2
    return frames


def border(rng, counts):
    counts[:, : rng.integers(4, 14)] = counts[:, :, -rng.integers(4, 14) :] = 0


def gaps(rng, counts):
    row, column = rng.integers(25, 60, 2)
    counts[:, row : row + 5] = counts[:, :, column : column + 2] = np.iinfo(counts.dtype).max


def label(rng, counts):
    letters = np.kron(rng.random((5, 20)) < 0.5, np.ones((2, 2), bool))
    counts[:, 5:15, 5:45][:, letters] = counts[:, -9:-6, -40:-6] = 2 * counts.max()


def hot_pixels(rng, counts):
    counts[(slice(None), *rng.integers(0, counts.shape[1:], (12, 2)).T)] = 60000


IN_THE_LIGHT = {fault.__name__: fault for fault in (field_stop, dust, pattern, bleaching, other_contrast)}
IN_THE_COUNTS = {fault.__name__: fault for fault in (border, gaps, label, hot_pixels)}
FAULTS = ("none", "dim", "nearly_still", "turning", *IN_THE_LIGHT, *IN_THE_COUNTS)


@dataclass
class Movie:
    name: str
    frames: np.ndarray
    motions: list
    options: dict
    # Whether the data plainly fixes every frame's motion.
    can_be_aligned: bool

    def errors(self, found):
        """Each frame's corner error, in the coordinates of the frame that was taken as the reference."""
        anchor = next((i for i, frame in enumerate(found) if frame.method == "reference"), 0)
        truths = [matrix @ np.linalg.inv(self.motions[anchor]) for matrix in self.motions]
        return np.array([corner_error(f.matrix, m, self.frames.shape[1:]) for f, m in zip(found, truths, strict=True)])


def filmed(scene, motions, shape):
    """Noise-free frames of the middle of a scene."""
    spline = ndimage.spline_filter(scene, 3)
    pixels = np.indices(shape)[::-1].reshape(2, -1).T
    corner = (np.subtract(scene.shape, shape) / 2)[::-1]
    places = [(moved(pixels, np.linalg.inv(matrix)) + corner).T[::-1] for matrix in motions]
    frames = [ndimage.map_coordinates(spline, place, prefilter=False, mode="mirror") for place in places]
    return np.reshape(frames, (-1, *shape)).clip(0)


def random_motions(rng, count, shape, reach, model):
    """Drift, jitter or a random walk, by about `reach` pixels."""
    kind = rng.integers(3)
    steps = rng.normal(size=(count, 5))
    path = [np.linspace(0, 1, count)[:, None] * steps[0] + 0.05 * steps, 0.4 * steps, steps.cumsum(0) / 3][kind]
    path = (path - path[0]) * [reach, reach, 2 * (model != "shift"), *[0.015 * (model == "affine")] * 2]
    centre = (np.array(shape[::-1]) - 1) / 2
    return [motion(dx, dy, degrees, (1 + sx, 1 + sy), centre) for dx, dy, degrees, sx, sy in path]


def movie(seed):
    rng = np.random.default_rng([17, seed])
    fault = FAULTS[seed % len(FAULTS)]
    kind = rng.choice(list(SCENES) if fault in ("none", "bleaching", "nearly_still", "hot_pixels") else RICH)
    shape, count = tuple(int(side) for side in rng.integers(88, 130, 2)), int(rng.integers(6, 11))
    model = rng.choice(["auto", "auto", "auto", "shift", "rigid", "affine"])
    moves_by = "rigid" if fault == "turning" else "shift"
    if model != "auto" and fault in ("none", "turning", "bleaching", "gaps") and kind in RICH:
        moves_by = model
    if fault in ("dim", "pattern", "field_stop") and model == "affine":
        model = "auto"
    reach = rng.uniform(0.1, 0.6) if fault == "nearly_still" else rng.uniform(1, 2.5 if kind == "lattice" else 7)
    motions = random_motions(rng, count, shape, reach, moves_by)
    frames = filmed(SCENES[kind](rng, tuple(side + 2 * MARGIN for side in shape)), motions, shape)
    if fault in IN_THE_LIGHT:
        frames = IN_THE_LIGHT[fault](rng, frames)
    dose = np.exp(rng.uniform(*np.log((1, 8) if fault == "dim" else (30, 2000))))
    counts = rng.poisson(dose * frames).astype(np.uint16)
    if fault in IN_THE_COUNTS:
        IN_THE_COUNTS[fault](rng, counts)
    can_be_aligned = (dose > 4 and model != "rigid" if fault == "dim" else kind in RICH) or (
        kind != "lattice" and kind not in RICH and model in ("auto", "shift")
    )
    name = f"{seed}: {kind}, {fault}, {model}, {dose:.0f} photons, {reach:.1f} px"
    return Movie(name, counts, motions, {"model": str(model)}, bool(can_be_aligned))
