"""Images that are read, or computed, only where they are indexed."""

import operator
import os
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._call import Memory, Progress, Unloaded, make_call
from ._errors import FileError
from ._files import Path
from ._image import Image, image_from

if TYPE_CHECKING:
    from ._pipeline import Pipeline


class LazyImage(Unloaded):
    """A file, or a pipeline's result for one. Integers, slices and ... give a NumPy array of that region.

    Any operation takes one, as its input or as an option, and reads only what it needs. The result is an Image.

    Attributes:
        shape, dtype, axes, voxel_size_um, time_step_s and the other metadata: As in Image, without flats and darks.
    """

    def __init__(
        self, pipeline: "Pipeline", path: Path, reading: dict[str, Any], running: tuple[str, Memory, int | None]
    ) -> None:
        self._arguments = pipeline, os.path.abspath(path), reading, running
        self._call = make_call(*running)
        self._stage = self._open(self._call)
        self.shape: tuple[int, ...] = tuple(self._stage.shape)
        self.dtype = np.dtype(self._stage.dtype)
        self._about = image_from(None, self._stage.metadata, with_references=False)
        self.axes: str = self._about.axes
        self.voxel_size_um: dict[str, float] = self._about.voxel_size_um

    def __getattr__(self, name: str) -> Any:
        if name in ("data", "report") or name not in Image.__dataclass_fields__:
            raise AttributeError(f"a LazyImage has no attribute {name!r}")
        return getattr(self._about, name)

    def _open(self, call: _native.Call, *steps: tuple[str, dict[str, Any]]) -> _native.Lazy:
        pipeline, path, reading, _ = self._arguments
        native = pipeline._build(reading)
        for name, options in steps:
            native.then(name, options)
        return native.on_file(os.fsencode(path), call)

    def _write(self, path: Path, options: dict[str, Any], progress: Progress) -> None:
        pipeline, source, reading, running = self._arguments
        call = make_call(*running, progress=progress)
        pipeline._build(reading, options).on_file(os.fsencode(source), call).write(os.fsencode(path), call)

    def _state(self) -> list[str]:
        pipeline, path, reading, _ = self._arguments
        return pipeline._state(path, reading)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"LazyImage({self._arguments[1]!r}, shape={self.shape}, axes={self.axes!r}, dtype={self.dtype})"

    def _repr_html_(self) -> str | None:
        from ._notebook import image_html

        return image_html(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return LazyImage, self._arguments, self._stage.state

    def __setstate__(self, state: str) -> None:
        # Each worker of a cluster opens the file anew, and they must all see the same.
        if state != self._stage.state:
            raise FileError(f"{self._arguments[1]} was changed after it was opened; open it again")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self[...], dtype)

    def __getitem__(self, key: Any) -> Any:
        items = list(key) if isinstance(key, tuple) else [key]
        gap = next((place for place, item in enumerate(items) if item is Ellipsis), len(items))
        given = len(items) - (gap < len(items))
        if given > self.ndim:
            raise IndexError(f"{given} indices are too many for the shape {self.shape}")
        items[gap : gap + 1] = [slice(None)] * (self.ndim - given)
        spans: list[range] = []
        for item, length in zip(items, self.shape, strict=True):
            chosen = range(length)[item if isinstance(item, slice) else operator.index(item)]
            spans.append(chosen if isinstance(chosen, range) else range(chosen, chosen + 1))
        return self._read(spans)[tuple(slice(None) if isinstance(item, slice) else 0 for item in items)]

    def _read(self, spans: list[range]) -> np.ndarray[Any, Any]:
        if not all(spans):
            return np.empty([len(span) for span in spans], self.dtype)
        # Frames that a step passes over are not read.
        for axis, span in enumerate(spans):
            if abs(span.step) > 1 and len(span) > 1 and self.axes[axis] not in "YXS":
                parts = [self._read([*spans[:axis], range(i, i + 1), *spans[axis + 1 :]]) for i in span]
                return np.concatenate(parts, axis)
        start = [min(span[0], span[-1]) for span in spans]
        size = [abs(span[-1] - span[0]) + 1 for span in spans]
        data = np.asarray(self._stage.region(start, size, self._call).data)
        steps: Any = (*(slice(None, None, span.step) for span in spans), ...)
        stepped: np.ndarray[Any, Any] = data[steps]
        return stepped
