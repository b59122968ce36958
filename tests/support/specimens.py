"""Simulated samples that look like real ones, for screenshots and the manual's pictures."""

import h5py
import numpy as np
from scipy import ndimage

import voxelmill as vm


def cells(shape, seed=0):
    """Two channels from 0 to about 1: mottled nuclei, and the fibres and borders around them."""
    rng = np.random.default_rng(seed)
    plane = shape[-2:]

    def ripple(sigma):
        field = ndimage.gaussian_filter(rng.normal(size=shape), sigma)
        return field / field.std()

    rows, columns = np.mgrid[-30 : plane[0] + 60 : 62, -30 : plane[1] + 60 : 70].astype(float)
    columns[1::2] += 35
    centres = np.c_[rows.ravel(), columns.ravel()] + rng.normal(0, 9, (rows.size, 2))
    y, x = np.indices(plane)
    y, x = y + 2.5 * ripple(12), x + 2.5 * ripple(12)
    nearest, second = np.full(shape, np.inf), np.full(shape, np.inf)
    for row, column in centres:
        distance = np.hypot(y - row, x - column)
        nearest, second = np.minimum(nearest, distance), np.minimum(second, np.maximum(nearest, distance))
    inside = 1 / (1 + np.exp(np.minimum(nearest - 14, 50)))
    nuclei = inside * (0.6 + 0.13 * ripple(1.8))
    fibres = 0.3 * np.exp(-((ripple(5) / 0.2) ** 2)) * (1 - inside) + 0.7 * np.exp(-(((second - nearest) / 3) ** 2))
    return np.float32([nuclei.clip(0) + 0.02, fibres + 0.04])


def noisy(scene, photons, seed=0):
    return np.uint16(np.random.default_rng(seed).poisson(photons * np.clip(scene, 0, None)))


def drifting(scene, frames, seed=0):
    """A movie along a new first axis."""
    path = np.cumsum(np.random.default_rng(seed).normal((0.5, -0.7), 1, (frames, 2)), 0)
    still = (0,) * (scene.ndim - 2)
    return np.array([ndimage.shift(scene, (*still, *step), order=1, mode="reflect") for step in path])


def write_scan(path, bins=256, rows=96, seed=0):
    """A porous rock with dense grains, with a leaning axis 4.5 bins off the middle, stripes and one dropped view."""
    rng = np.random.default_rng(seed)
    shape = (rows, bins, bins)
    pores, grains = (ndimage.gaussian_filter(rng.normal(size=shape).astype(np.float32), bins / n) for n in (60, 100))
    _, y, x = np.indices(shape, np.float32, sparse=True)
    core = np.hypot(y - bins / 2, x - bins / 2) < 0.4 * bins
    rock = core * (pores > -0.6 * pores.std()) * (1 + (grains > 1.7 * grains.std())) * np.float32(1.6 / bins)
    angles = np.arange(300) * 0.6
    lines = vm.project(np.float32(rock), vm.ParallelBeam(angles, bins=bins, center=bins / 2 + 4))
    lines = ndimage.rotate(lines, 1, axes=(1, 2), reshape=False, order=1, mode="nearest")
    beam = 6000 * (1 - 0.2 * np.linspace(-1, 1, bins) ** 2) * np.ones((rows, 1))
    views = beam * np.exp(-lines) * (1 + 0.03 * (rng.random(bins) < 0.04)) * np.linspace(1, 0.9, 300)[:, None, None]
    views[111] = 0
    with h5py.File(path, "w") as file:
        file["exchange/data"] = np.uint16(rng.poisson(views) + 100)
        file["exchange/data_white"] = np.uint16(rng.poisson(beam, (8, rows, bins)) + 100)
        file["exchange/data_dark"] = np.full((4, rows, bins), 100, np.uint16)
        file["exchange/theta"] = angles
