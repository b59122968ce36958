"""Stitching a Dask array: the caller measures the overlaps, and each chunk takes only the tiles it meets."""

import inspect
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.array.core import normalize_chunks
from dask.base import tokenize
from dask.delayed import delayed

from .. import _native, _operations
from .._call import make_call, report_from, to_native
from .._catalog import native_options
from .._errors import ArgumentError
from .._foreign import ForeignArray
from .._image import Image, image_from
from .._mosaic import Mosaic, mosaic_from
from .._pipeline import Pipeline
from ._blocks import Job, as_dask, with_data
from ._workers import device_here

BLENDING = ("volume", "blend", "interpolation", "fill", "dtype")


def _compute(box: Any, needs: list[Any], job: Job, pieces: list[Any]) -> Any:
    def supply(start: list[int], size: list[int]) -> _native.Image:
        return to_native(np.asarray(pieces[needs.index((start, size))]), "tiles")[0]

    call = make_call(device_here(job.running[0]), *job.running[1:])
    return np.asarray(job.build_on_demand(supply, call).region(box[0], box[1], call).data)


def stitch(tiles: Any, *, chunks: Any = None, **keywords: Any) -> tuple[Any, Mosaic]:
    """`voxelmill.stitch` on a Dask array. The overlaps are measured at once, and the mosaic is lazy.

    Args:
        tiles: A Dask array, or an Image that holds one.
        chunks: Of the mosaic.
        **keywords: Those of `voxelmill.stitch`, but `out` and `progress`.
    """
    options = dict(inspect.signature(_operations.stitch).bind(tiles, **keywords).arguments)
    del options["tiles"]
    for unusable in ("out", "progress"):
        if options.pop(unusable, None) is not None:
            raise ArgumentError(f"{unusable} cannot be used with a Dask array")
    color = options.pop("color", False)
    running = options.pop("device", "auto"), options.pop("memory", None), options.pop("threads", None)
    array = as_dask(tiles)
    call = make_call("cpu", *running[1:])
    source = ForeignArray(array, tiles if isinstance(tiles, Image) else None, color)
    measured = source._open(call, ("stitch", native_options("stitch", options)))
    mosaic = mosaic_from(report_from(measured.report(call)))

    blending = {key: options[key] for key in BLENDING if key in options} | mosaic.options()
    job = Job(Pipeline().then("stitch", **blending), with_data(tiles, array), color, running)
    plan, dtype = job.plan(array), np.dtype(measured.dtype)
    chunks = normalize_chunks("auto" if chunks is None else chunks, tuple(plan.shape), dtype=dtype)
    starts = [np.cumsum((0, *axis)) for axis in chunks]
    shared = delayed(job, name=f"job-{tokenize(job)}", traverse=False)
    blocks = np.empty([len(axis) for axis in chunks], object)
    for index in np.ndindex(blocks.shape):
        box = [[int(axis[i]) for axis, i in zip(grid, index, strict=True)] for grid in (starts, chunks)]
        needs = _native.needed_parts(plan, *box)
        pieces = [array[tuple(map(slice, start, np.add(start, size)))] for start, size in needs]
        block = delayed(partial(_compute, box, needs))(shared, pieces)
        blocks[index] = da.from_delayed(block, tuple(box[1]), dtype)
    result = da.block(blocks.tolist())
    return image_from(result, measured.metadata) if isinstance(tiles, Image) else result, mosaic
