"""Mosaics whose true positions are known."""

import numpy as np
from scipy import ndimage


def texture(shape, seed=0, sigma=1.5):
    """About 1, with detail at two scales."""
    rng = np.random.default_rng(seed)
    fine, coarse = (ndimage.gaussian_filter(rng.normal(size=shape), each) for each in (sigma, 4 * sigma))
    return (1 + 0.2 * fine / fine.std() + 0.15 * coarse / coarse.std()).clip(0.05)


def stage_grid(counts, steps):
    """Row by row."""
    return np.indices(counts).reshape(len(counts), -1).T * np.array(steps, float)


def cut_tiles(scene, places, shape):
    spline, grid = ndimage.spline_filter(scene, 5 if scene.ndim == 2 else 3), np.indices(shape)
    order = 5 if scene.ndim == 2 else 3
    at = [grid + np.reshape(place, (-1,) + (1,) * len(shape)) for place in places]
    return np.array([ndimage.map_coordinates(spline, each, order=order, prefilter=False) for each in at])


def mosaic(counts=(3, 3), shape=(90, 110), overlap=0.2, error=3, dose=300, seed=0, edit=None):
    """Noisy uint16 tiles, the stage's positions, and the true ones. `edit` may change the scene, given the places."""
    rng = np.random.default_rng(seed)
    stage = stage_grid(counts, np.round((1 - overlap) * np.array(shape)))
    places = stage + error + 4 + rng.uniform(-error, error, stage.shape)
    scene = texture(np.int64(places.max(0) + shape + 5), seed)
    if edit is not None:
        edit(scene, places)
    return np.uint16(rng.poisson(dose * cut_tiles(scene, places, shape).clip(0))), stage, places


def errors(found, places, among=slice(None)):
    """Each tile's distance from its true place, apart from a shift of them all."""
    off = np.asarray(found) - places
    return np.linalg.norm(off - off[among].mean(0), axis=1)
