"""Other libraries' lazy arrays, of which only what is needed is read."""

import dataclasses
import os
from typing import Any

import numpy as np

from . import _native
from ._call import Progress, Unloaded, make_call, to_native
from ._image import Image


class ForeignArray(Unloaded):
    """A Zarr, h5py or Dask array, or anything else with a shape, a dtype and slicing."""

    def __init__(self, array: Any, about: Image | None, color: bool = False) -> None:
        self._array, self.is_bare = array, about is None
        nothing = np.empty((0,) * len(array.shape), array.dtype)
        self._nothing = to_native(
            nothing if about is None else dataclasses.replace(about, data=nothing), "image", color=color
        )[0]

    def _read(self, start: list[int], size: list[int]) -> _native.Image:
        region = tuple(slice(first, first + length) for first, length in zip(start, size, strict=True))
        return to_native(np.asarray(self._array[region]).reshape(size), "image")[0]

    def through(self, pipeline: _native.Pipeline, call: _native.Call) -> _native.Lazy:
        shape = list(self._array.shape)
        return _native.on_part(pipeline, self._nothing, [0] * len(shape), shape, self._read, call)

    def _open(self, call: _native.Call, *steps: tuple[str, dict[str, Any]]) -> _native.Lazy:
        pipeline = _native.Pipeline()
        for name, options in steps:
            pipeline.then(name, options)
        return self.through(pipeline, call)

    def _write(self, path: str | os.PathLike[str], options: dict[str, Any], progress: Progress) -> None:
        pipeline, call = _native.Pipeline(), make_call("cpu", progress=progress)
        pipeline.set_writing(options)
        self.through(pipeline, call).write(os.fsencode(path), call)


def _is_lazy(value: Any) -> bool:
    # DLPack comes first: asking a tensor that has gradients for its CUDA interface raises.
    if any(hasattr(value, name) for name in ("__dlpack__", "__array_interface__", "__cuda_array_interface__")):
        return False
    is_sliced = hasattr(value, "__getitem__") and isinstance(getattr(value, "dtype", None), np.dtype)
    lengths = getattr(value, "shape", ()) if is_sliced else ()
    return len(lengths) > 0 and all(isinstance(length, (int, np.integer)) for length in lengths)


def _of_bioio(reader: Any) -> Image:
    sizes = {axis: size for axis, size in zip("ZYX", reader.physical_pixel_sizes, strict=True) if size}
    return Image(
        reader.dask_data, reader.dims.order, sizes, channel_names=[str(name) for name in reader.channel_names or ()]
    )


def streamed(value: Any, color: bool = False) -> Any:
    """A lazy array, an Image that holds one, or a bioio reader as a ForeignArray. Anything else stays as it is."""
    if isinstance(value, (np.ndarray, Unloaded)):
        return value
    if hasattr(type(value), "dask_data"):
        value = _of_bioio(value)
    about = value if isinstance(value, Image) else None
    array = value if about is None else about.data
    return ForeignArray(array, about, color) if _is_lazy(array) else value
