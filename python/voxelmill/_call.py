"""One call into the library: images, options and the keywords that every function takes."""

import json
import os
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from . import _native
from ._arrays import Borrowed, borrow
from ._errors import ArgumentError
from ._image import Image

ImageT = TypeVar("ImageT")
"""A NumPy, CuPy or PyTorch array, or an Image. The result is of the same kind, in the same place."""
Numbers = float | Sequence[Any] | np.ndarray[Any, Any]
Memory = int | str | None


def to_native(value: Any, name: str, *, color: bool = False) -> tuple[_native.Image, Borrowed]:
    """An array or Image as a native image, with what is needed to hand a result back."""
    if not isinstance(value, Image):
        borrowed = borrow(value, name)
        return _native.Image.color(borrowed.array) if color else _native.Image(borrowed.array, "", {}), borrowed
    if color and "S" not in value.axes:
        raise ArgumentError(f"color is set, but the axes of {name} are {value.axes}; name the colour axis S")
    borrowed = borrow(value.data, name)
    try:
        return _native.Image(borrowed.array, value.axes, value.voxel_size_um), borrowed
    except TypeError:
        raise ArgumentError(f"{name} needs axes such as 'ZYX' and a voxel_size_um such as {{'X': 0.1}}") from None


def image_option(value: Any, name: str) -> _native.Image | None:
    """The value of an option that takes an image."""
    return None if value is None else to_native(value, name)[0]


def plain_option(value: Any) -> Any:
    """The value of any other option, as a type that the extension knows."""
    if value is None or isinstance(value, (int, float, str, _native.Image)):
        return value
    if isinstance(value, os.PathLike):
        return os.fsencode(value)
    if isinstance(value, (type, np.dtype)):
        return np.dtype(value).name
    try:
        array = np.asarray(value.tolist() if hasattr(value, "tolist") else value)
    except ValueError:
        return repr(value)
    return array.item() if array.ndim == 0 else array.ravel().tolist()


def plain_options(**options: Any) -> dict[str, Any]:
    return {name: plain_option(value) for name, value in options.items()}


def make_call(
    device: str, memory: Memory = None, threads: int | None = None, stream: int = 0, out: Any = None
) -> _native.Call:
    """The common keywords, checked. `stream` is that of the input."""
    if not isinstance(device, str):
        raise ArgumentError(f"device is {device!r}; it must be 'auto', 'cpu', 'cuda[:n]' or 'opencl[:n]'")
    if threads is not None and not (isinstance(threads, (int, np.integer)) and 1 <= threads < 2**31):
        raise ArgumentError(f"threads is {threads!r}; it must be a whole number, at least 1")
    target = None if out is None else borrow(out.data if isinstance(out, Image) else out, "out", writable=True)
    return _native.Call(
        device,
        None if target is None else target.array,
        "" if memory is None else str(memory),
        int(threads or 0),
        stream or (0 if target is None else target.stream),
    )


def from_native(result: _native.Image, like: Any, borrowed: Borrowed, out: Any = None) -> Any:
    """A result as the kind of thing that `like` is. If the caller gave `out`, that holds the data."""
    if isinstance(out, Image):
        out.axes, out.voxel_size_um = result.axes, result.voxel_size_um
        return out
    data = borrowed.wrap(result.data) if out is None else out
    return Image(data, result.axes, result.voxel_size_um) if isinstance(like, Image) else data


def apply(
    name: str,
    image: Any,
    options: dict[str, Any],
    color: bool,
    device: str,
    out: Any,
    memory: Memory,
    threads: int | None,
    reports: dict[str, Any] | None = None,
) -> Any:
    """Run an operation of the catalog. What it reports besides its image is added to `reports`."""
    native, borrowed = to_native(image, "image", color=color)
    call = make_call(device, memory, threads, borrowed.stream, out)
    result, texts = _native.apply(name, native, plain_options(**options), call)
    if reports is not None:
        reports.update({key: json.loads(text) for key, text in texts.items()})
    return from_native(result, image, borrowed, out)
