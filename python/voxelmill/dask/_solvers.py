"""Iterations on a cone or a vector beam, as graphs of projections that any number of workers share."""

import math
from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np

from .._beams import Geometry
from .._pipeline import Pipeline
from ._blocks import apply, as_dask, with_data


class Projectors:
    """The matched pair, between the chunks of one sinogram and those of its volume."""

    def __init__(self, data: Any, options: dict[str, Any], chunks: Any, running: dict[str, Any]) -> None:
        self.scan = {name: options[name] for name in ("geometry", "pixel_size") if name in options}
        self.size, self.running, self.rays = options.get("size"), running, data.chunks
        self.voxels = chunks
        self.weights = self.back(da.ones_like(data))
        self.voxels, self.size = self.weights.chunks, self.weights.shape

    def forward(self, volume: Any) -> Any:
        return apply(Pipeline().then("project", **self.scan), volume, chunks=self.rays, **self.running)

    def back(self, sinogram: Any, mask: bool = False) -> Any:
        pipeline = Pipeline().then("backproject", size=self.size, mask=mask, **self.scan)
        return apply(pipeline, sinogram, chunks=self.voxels, slabs=True, **self.running)


def _ratio(above: Any, below: Any, negligible: float = 0) -> Any:
    return da.where(below > negligible, above / da.where(below > negligible, below, 1), 0).astype(np.float32)


def _inner(first: Any, second: Any) -> Any:
    return (first.astype(float) * second).sum()


def _sirt(data: Any, projectors: Projectors, options: dict[str, Any]) -> Any:
    negligible = 1e-6 * max(data.shape[-1], *projectors.weights.shape) * options["pixel_size"]
    per_length = _ratio(1, projectors.forward(da.ones_like(projectors.weights)), negligible)
    per_weight = _ratio(options["relaxation"], projectors.weights, negligible)
    lower = options["lower"] if options["lower"] is not None else 0 if options["nonnegative"] else -math.inf
    upper = options["upper"] if options["upper"] is not None else math.inf
    volume = da.zeros_like(projectors.weights)
    for _ in range(options["iterations"]):
        change = projectors.back((data - projectors.forward(volume)) * per_length)
        volume = (volume + per_weight * change).clip(np.float32(lower), np.float32(upper))
    return volume


def _cgls(data: Any, projectors: Projectors, options: dict[str, Any]) -> Any:
    volume = direction = da.zeros_like(projectors.weights)
    misfit, previous_square = data, da.zeros(())
    for _ in range(options["iterations"]):
        slope = projectors.back(misfit)
        square = _inner(slope, slope)
        direction, previous_square = slope + _ratio(square, previous_square) * direction, square
        change = projectors.forward(direction)
        step = _ratio(_inner(change, misfit), _inner(change, change))
        volume, misfit = volume + step * direction, misfit - step * change
    return volume


SHARED: dict[str, Callable[[Any, Projectors, dict[str, Any]], Any]] = {"sirt": _sirt, "cgls": _cgls}


def is_one_problem(options: dict[str, Any]) -> bool:
    geometry = options.get("geometry")
    return isinstance(geometry, Geometry) and geometry._crosses_slices


def solve(name: str, sinogram: Any, given: dict[str, Any], defaults: dict[str, Any], chunks: Any, running: Any) -> Any:
    """A method that cannot be shared is one task, so that no two chunks each solve the whole problem."""
    whole = apply(Pipeline().then(name, **given), sinogram, chunks=-1, **running)
    options = defaults | given
    if name not in SHARED or options["tolerance"] > 0:
        return whole if chunks is None else with_data(whole, as_dask(whole).rechunk(chunks))
    data = as_dask(sinogram).astype(np.float32).rechunk({-1: -1})
    projectors = Projectors(data, options, chunks, running)
    volume = SHARED[name](data, projectors, options)
    if options["mask"]:
        volume = da.where(projectors.back(da.ones_like(data), mask=True) != 0, volume, np.float32(0))
    return with_data(whole, volume)
