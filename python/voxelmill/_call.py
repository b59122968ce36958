"""One call into the library: images, options and the keywords that every function takes."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from . import _native
from ._arrays import Borrowed, borrow, note_stream
from ._errors import ArgumentError
from ._image import REFERENCES, Image, image_from, metadata_json
from ._report import Report

ImageT = TypeVar("ImageT")
"""A NumPy, CuPy or PyTorch array, or an Image. The result is of the same kind, in the same place."""
Numbers = float | Sequence[Any] | np.ndarray[Any, Any]
Memory = int | str | None
Progress = Callable[[int, int], object] | None
"""Gets the bytes of output that are done, and in all. What it raises ends the call."""
Callback = Callable[[int, float], object] | None
"""Gets the number of an iteration, from 1, and ‖sinogram − project(image)‖ / ‖sinogram‖. A true result stops."""


class Unloaded(ABC):
    """An image that is not in memory. An operation reads only what it needs of it, and gives an Image."""

    @abstractmethod
    def _open(self, call: _native.Call, *steps: tuple[str, dict[str, Any]]) -> _native.Lazy:
        """A new stage for it, followed by operations with their native options."""

    @abstractmethod
    def _write(self, path: str | os.PathLike[str], options: dict[str, Any], progress: Progress) -> None:
        """Stream it into a file."""


def to_native(value: Any, name: str, *, color: bool = False) -> tuple[_native.Image, Borrowed]:
    """An array or Image as a native image, with what is needed to hand a result back."""
    if isinstance(value, Unloaded):
        call = make_call("auto")
        loaded = value._open(call).whole(call)[0]
        return loaded, Borrowed(loaded.data, 0, np.asarray)
    if not isinstance(value, Image):
        borrowed = borrow(value, name)
        return _native.Image.color(borrowed.array) if color else _native.Image(borrowed.array, "", {}), borrowed
    if color and "S" not in value.axes:
        raise ArgumentError(f"color is set, but the axes of {name} are {value.axes}; name the colour axis S")
    borrowed = borrow(value.data, name)
    try:
        native = _native.Image(borrowed.array, value.axes, value.voxel_size_um)
    except TypeError:
        raise ArgumentError(f"{name} needs axes such as 'ZYX' and a voxel_size_um such as {{'X': 0.1}}") from None
    stacks = {key: value.scan.get(key) if isinstance(value.scan, dict) else None for key in REFERENCES}
    flats, darks = (None if stack is None else borrow(stack, key).array for key, stack in stacks.items())
    native.describe(metadata_json(value), flats, darks)
    return native, borrowed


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
    device: str,
    memory: Memory = None,
    threads: int | None = None,
    stream: int = 0,
    out: Any = None,
    progress: Progress = None,
) -> _native.Call:
    """The common keywords, checked. `stream` is that of the input."""
    if not isinstance(device, str):
        raise ArgumentError(f"device is {device!r}; it must be 'auto', 'cpu', 'cuda[:n]' or 'opencl[:n]'")
    if threads is not None and not (isinstance(threads, (int, np.integer)) and 1 <= threads < 2**31):
        raise ArgumentError(f"threads is {threads!r}; it must be a whole number, at least 1")
    if progress is not None and not callable(progress):
        raise ArgumentError(f"progress is {progress!r}; it must be a function of the work done and the work in all")
    target = None if out is None else borrow(out.data if isinstance(out, Image) else out, "out", writable=True)
    stream = stream or (0 if target is None else target.stream)
    note_stream(out, stream)
    return _native.Call(
        device,
        None if target is None else target.array,
        "" if memory is None else str(memory),
        int(threads or 0),
        stream,
        progress,
    )


def report_from(report: _native.Report, borrowed: Borrowed | None = None) -> Report:
    """Its arrays go to the library that `borrowed` is from, but for the fields of transforms, which are NumPy's."""
    arrays = {
        name: np.asarray(array) if borrowed is None or name == "fields" else borrowed.wrap(array)
        for name, array in report.arrays.items()
    }
    return Report(json.loads(report.json) | arrays, report)


def from_native(
    result: _native.Image, like: Any, borrowed: Borrowed | None, out: Any = None, report: dict[str, Any] | None = None
) -> Any:
    """A result as the kind of thing that `like` is. If the caller gave `out`, that holds the data."""
    if out is None:
        data = np.asarray(result.data) if borrowed is None else borrowed.wrap(result.data)
    else:
        data = out.data if isinstance(out, Image) else out
    if not isinstance(out, Image) and not isinstance(like, (Image, Unloaded)):
        return data
    image = image_from(data, result)
    image.report = {} if report is None else report
    if isinstance(out, Image):
        vars(out).update(vars(image))
        return out
    return image
