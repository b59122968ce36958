"""Scenes under known fields. A field is (ndim, *shape), in the array's order of axes."""

import numpy as np
from scipy import ndimage


def smooth_field(shape, size_px, length_px, seed=0):
    field = ndimage.gaussian_filter(
        np.random.default_rng(seed).normal(size=(len(shape), *shape)), (0, *[length_px] * len(shape)), mode="wrap"
    )
    field -= field.mean(tuple(range(1, field.ndim)), keepdims=True)
    return size_px * field / field.std()


def row_field(shape, size_px, length_px, seed=0):
    """Each row has a shift of its own."""
    rows = ndimage.gaussian_filter1d(np.random.default_rng(seed).normal(size=(2, shape[0])), length_px, mode="wrap")
    return np.broadcast_to((size_px * rows / rows.std())[:, :, None], (2, *shape))


def matrix_field(shape, linear=None, shift=0.0):
    """Of a linear map about the centre, and then a shift."""
    column = (-1, *[1] * len(shape))
    grid = np.indices(shape) - (np.reshape(shape, column) - 1) / 2
    moved = grid if linear is None else np.tensordot(linear, grid, 1)
    return moved - grid + np.reshape(shift, column)


def deformed(scene, field):
    """The frame for which frame(p + field(p)) = scene(p), if the field is gentle."""
    grid = source = np.indices(scene.shape).astype(float)
    for _ in range(10):
        source = grid - [ndimage.map_coordinates(part, source, order=1, mode="nearest") for part in field]
    return ndimage.map_coordinates(scene, source, order=3, mode="reflect")


def photons(scene, dose, seed=0):
    return np.random.default_rng(seed).poisson(dose * scene.clip(0)).astype(np.float32)


def field_error(found, field, margin=8):
    inner = (slice(margin, -margin),) * (field.ndim - 1)
    return np.linalg.norm(found.displacement() - field, axis=0)[inner].mean()
