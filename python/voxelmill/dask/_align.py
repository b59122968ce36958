"""Aligning a Dask array: workers measure the frames of their chunks, and the warp stays lazy."""

import contextlib
import functools
import inspect
import json
import os
import threading
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from dask.base import compute
from dask.delayed import delayed

from .. import _files, _native, _operations
from .._call import Memory, image_option, make_call, plain_options, to_native
from .._errors import ArgumentError, warn
from .._pipeline import Pipeline
from .._transforms import Alignment, alignment_from
from ._blocks import apply, as_dask, with_data
from ._workers import device_here

Piece = tuple[list[int], np.ndarray[Any, Any]]
"""Where an array starts in the stack, and the array."""


class NotAtHandError(Exception):
    """A frame needs another that is in a different chunk."""


def _slices(start: list[int], size: list[int]) -> tuple[slice, ...]:
    return tuple(slice(low, low + length) for low, length in zip(start, size, strict=True))


@dataclass
class Task:
    """What every worker is told, with the frames that the reference and any fixed pattern are made from."""

    like: Any
    shape: tuple[int, ...]
    color: bool
    options: dict[str, Any]
    reference: Any
    running: tuple[str, Memory, int | None]
    context: list[Piece] = field(default_factory=list)
    name: str = field(default_factory=lambda: uuid.uuid4().hex)

    def measurer(self, supply: Callable[[list[int], list[int]], Any]) -> _native.Measurer:
        images = {name: image_option(self.options.get(name), name) for name in ("flat", "dark", "mask")}
        return _native.Measurer(
            to_native(self.like, "stack", color=self.color)[0],
            self.shape,
            lambda start, size: to_native(np.asarray(supply(start, size)), "stack")[0],
            plain_options(**self.options | images),
            None if self.reference is None else to_native(self.reference, "reference", color=self.color)[0],
        )


# A worker keeps its latest measurer, and so prepares the reference once.
_lock = threading.Lock()
_measurers: dict[str, _native.Measurer] = {}
_at_hand: list[Piece] = []


def _part_of(pieces: list[Piece], start: list[int], size: list[int]) -> Any:
    for origin, data in pieces:
        within = np.subtract(start, origin)
        if (within >= 0).all() and (within + size <= data.shape).all():
            return data[_slices(within.tolist(), size)]
    raise NotAtHandError


def _measure_frame(measurer: _native.Measurer, index: int, call: _native.Call) -> Any:
    try:
        return json.loads(measurer.measure(index, index + 1, call))["frames"][0]
    except NotAtHandError:
        return None


def _measure_chunk(task: Task, data: Any, axis: int, first: int) -> list[Any]:
    """Each frame's registration, or None for one that must be mended from a neighbour in another chunk."""
    call = make_call(device_here(task.running[0]), *task.running[1:])
    frames: list[Any]
    with _lock:
        if task.name not in _measurers:
            _measurers.clear()
            _measurers[task.name] = task.measurer(functools.partial(_part_of, _at_hand))
        _at_hand[:] = [([first * (other == axis) for other in range(data.ndim)], data), *task.context]
        measurer, end = _measurers[task.name], first + data.shape[axis]
        try:
            frames = json.loads(measurer.measure(first, end, call))["frames"]
        except NotAtHandError:
            frames = [_measure_frame(measurer, index, call) for index in range(first, end)]
        _at_hand.clear()
    return frames


def _measure(task: Task, array: Any) -> str:
    def fetch(start: list[int], size: list[int]) -> Any:
        with contextlib.suppress(NotAtHandError):
            return _part_of(fetched, start, size)
        # A frame is fetched with all its planes and channels, since a worker may read it in other tiles.
        origin = [low if other == own.axis else 0 for other, low in enumerate(start)]
        extent = [size[other] if other == own.axis else length for other, length in enumerate(array.shape)]
        piece = origin, np.asarray(array[_slices(origin, extent)].compute())
        if task.context:
            del fetched[len(task.context) :]
        fetched.append(piece)
        return _part_of([piece], start, size)

    # Preparing here first shows which frames that takes.
    fetched: list[Piece] = []
    own, call = task.measurer(fetch), make_call("cpu")
    axis = own.axis
    if axis < 0:
        return own.with_canvas(own.measure(0, 1, call))
    document = json.loads(own.measure(0, 0, call))
    task.context = list(fetched)
    if not own.is_independent:
        return own.with_canvas(own.measure(0, array.shape[axis], call))
    chunked = array.rechunk({other: -1 for other in range(array.ndim) if other != axis})
    firsts = np.cumsum((0, *chunked.chunks[axis][:-1])).tolist()
    shared = delayed(task, traverse=False)
    parts = [
        delayed(_measure_chunk)(shared, chunk, axis, first)
        for chunk, first in zip(chunked.to_delayed().ravel(), firsts, strict=True)
    ]
    for index, frame in enumerate(frame for part in compute(*parts) for frame in part):
        document["frames"].append(frame or json.loads(own.measure(index, index + 1, call))["frames"][0])
    return own.with_canvas(json.dumps(document))


@dataclass
class TransformsStep:
    transforms: str

    def _add_to(self, pipeline: _native.Pipeline, **options: Any) -> None:
        _native.then_transforms(pipeline, self.transforms, plain_options(**options))


def align(stack: Any, *arguments: Any, **keywords: Any) -> tuple[Any, Alignment]:
    """`voxelmill.align` on a Dask array. The frames are measured at once, and the aligned stack is lazy.

    The reference is "auto", "first", a frame's index or an image, and each worker prepares it once. Frames that must be
    followed in order, since the scene changes or repeats, are measured by the caller.
    """
    options = dict(inspect.signature(_operations.align).bind(stack, *arguments, **keywords).arguments)
    del options["stack"]
    for unusable in ("out", "progress", "transforms", "report"):
        if unusable in options:
            raise ArgumentError(f"{unusable} cannot be used with a Dask array; save the returned alignment")
    color = options.pop("color", False)
    device, memory, threads = options.pop("device", "auto"), options.pop("memory", None), options.pop("threads", None)
    reference = options.pop("reference", "auto")
    if isinstance(reference, (str, os.PathLike)) and reference not in ("auto", "first", "previous", "mean", "sections"):
        reference = _files.read(reference)
    if isinstance(reference, (str, int, np.integer)):
        options["reference"], reference = reference, None
    array = as_dask(stack)
    like = with_data(stack, np.empty((0,) * array.ndim, array.dtype))
    transforms = _measure(Task(like, array.shape, color, options, reference, (device, memory, threads)), array)
    alignment = alignment_from(json.loads(transforms))
    if flagged := [index for index, frame in enumerate(alignment) if not frame.ok]:
        warn(f"{len(flagged)} of {len(alignment)} frames could not be aligned: {', '.join(map(str, flagged[:20]))}")
    sampling = {"interpolation": "cubic"} | {
        key: options[key] for key in ("interpolation", "fill", "clamp", "dtype") if key in options
    }
    warping = Pipeline().then(TransformsStep(transforms), **sampling)
    return apply(warping, stack, color=color, device=device, memory=memory, threads=threads), alignment
