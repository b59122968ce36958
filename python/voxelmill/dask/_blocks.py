"""A pipeline on a Dask array. The library says which input each output chunk needs, so overlaps are always right."""

import dataclasses
import itertools
import math
import operator
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.array.core import normalize_chunks
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from .. import _native
from .._call import Memory, make_call, to_native
from .._image import Image, image_from
from .._pipeline import Pipeline
from ._workers import device_here

Region = tuple[slice, ...]
LARGEST_SAMPLE = 256 << 20


def as_dask(image: Any) -> Any:
    data = image.data if isinstance(image, Image) else image
    return data if isinstance(data, da.Array) else da.from_array(data)


def with_data(image: Any, data: Any) -> Any:
    return dataclasses.replace(image, data=data) if isinstance(image, Image) else data


class Job:
    """All that a worker needs to compute any chunk."""

    def __init__(self, pipeline: Pipeline, image: Any, color: bool, running: tuple[str, Memory, int | None]) -> None:
        self.pipeline, self.color, self.running = pipeline, color, running
        self.shape, self.dtype, self.labels = image.shape, image.dtype, with_data(image, None)
        self.windows: dict[tuple[int, ...], Any] = {}

    def plan(self, array: Any) -> _native.Lazy:
        """The pipeline on no data. The windows that its steps measure are computed now, and kept for the workers."""

        def compute(start: list[int], size: list[int]) -> _native.Image | None:
            kept = sum(window.nbytes for window in self.windows.values())
            if kept + math.prod(size) * array.itemsize > LARGEST_SAMPLE:
                return None
            region = tuple(slice(first, first + length) for first, length in zip(start, size, strict=True))
            self.windows[(*start, *size)] = np.asarray(array[region].compute())
            return self._window(start, size)

        return self.build_on_demand(compute, make_call("cpu"))

    def build(self, data: Any, start: list[int], call: _native.Call) -> _native.Lazy:
        return self._build(data, start, self._window, call)

    def build_on_demand(self, supply: Any, call: _native.Call) -> _native.Lazy:
        """The pipeline on no data. `supply` gets the start and size of each box that is read."""
        return self._build(np.empty((0,) * len(self.shape), self.dtype), [0] * len(self.shape), supply, call)

    def _window(self, start: list[int], size: list[int]) -> _native.Image | None:
        window = self.windows.get((*start, *size))
        return None if window is None else to_native(window, "image")[0]

    def _build(self, data: Any, start: list[int], elsewhere: Any, call: _native.Call) -> _native.Lazy:
        held = to_native(with_data(self.labels, data), "image", color=self.color)[0]
        return _native.on_part(self.pipeline._build(), held, start, self.shape, elsewhere, call)


def _compute(box: Any, needed: Any, places: list[Region], job: Job, pieces: list[Any]) -> Any:
    data = np.asarray(pieces[0]) if len(pieces) == 1 else np.empty(needed[1], job.dtype)
    if len(pieces) > 1:
        for place, piece in zip(places, pieces, strict=True):
            data[place] = piece
    call = make_call(device_here(job.running[0]), *job.running[1:])
    return np.asarray(job.build(data, needed[0], call).region(box[0], box[1], call).data)


def _overlaps(edges: Any, start: int, size: int) -> list[tuple[int, slice, slice]]:
    """For each chunk along an axis that a range meets: its number, the part of it, and that part's place."""
    found = []
    for number in range(np.searchsorted(edges, start, "right") - 1, np.searchsorted(edges, start + size)):
        edge = int(edges[number])
        low, high = max(edge, start), min(int(edges[number + 1]), start + size)
        found.append((number, slice(low - edge, high - edge), slice(low - start, high - start)))
    return found


def _default_chunks(array: Any, shape: tuple[int, ...], dtype: Any, slabs: bool) -> Any:
    if shape == array.shape[: len(shape)] and not slabs:
        return array.chunks[: len(shape)]
    wish = ("auto",) * (len(shape) - 2) + (-1, -1) if slabs else "auto"
    return normalize_chunks(wish, shape, max(1, int(np.prod(array.chunksize))) * dtype.itemsize, dtype)


def apply(
    pipeline: Pipeline,
    image: Any,
    *,
    color: bool = False,
    chunks: Any = None,
    device: str = "auto",
    memory: Memory = None,
    threads: int | None = None,
    slabs: bool = False,
) -> Any:
    """Apply a pipeline to a Dask array, or to an Image that holds one. The result is of the same kind, and lazy.

    Args:
        chunks: Of the result. By default the input's, or chunks as large if the shape changes.
        slabs: Keep frames whole in the default chunks.
    """
    array = as_dask(image)
    job = Job(pipeline, with_data(image, array), color, (device, memory, threads))
    plan = job.plan(array)
    shape, dtype = tuple(plan.shape), np.dtype(plan.dtype)
    chunks = (
        _default_chunks(array, shape, dtype, slabs) if chunks is None else normalize_chunks(chunks, shape, dtype=dtype)
    )
    name = f"voxelmill-{tokenize(job, array.name, chunks)}"
    edges, starts = ([np.cumsum((0, *axis)) for axis in grid] for grid in (array.chunks, chunks))
    graph: dict[Any, Any] = {f"job-{name}": job}
    for index in itertools.product(*(range(len(axis)) for axis in chunks)):
        box = [[int(axis[i]) for axis, i in zip(grid, index, strict=True)] for grid in (starts, chunks)]
        needed = _native.needed(plan, *box)
        places, pieces = [], []
        for overlap in itertools.product(*map(_overlaps, edges, *needed)):
            numbers, part, place = zip(*overlap, strict=True)
            # Cut where the chunk lies, so that only the overlap travels.
            pieces.append((f"cut-{name}", *index, *numbers))
            graph[pieces[-1]] = (operator.getitem, (array.name, *numbers), part)
            places.append(place)
        graph[(name, *index)] = (partial(_compute, box, needed, places), f"job-{name}", pieces)
    layers = HighLevelGraph.from_collections(name, graph, dependencies=[array])
    result = da.Array(layers, name, chunks, meta=np.empty((0,) * len(shape), dtype))
    return image_from(result, plan.metadata) if isinstance(image, Image) else result
