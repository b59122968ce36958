"""Chains of operations that run in one pass."""

import copy
import os
from typing import Any, Protocol

from . import _native
from ._call import Memory, Progress, from_native, make_call, report_from, to_native
from ._catalog import is_path, native_options
from ._files import Path
from ._foreign import ForeignArray, streamed
from ._image import Image
from ._lazy import LazyImage


class Step(Protocol):
    """A step that is not in the catalog, such as a user's kernel."""

    def _add_to(self, pipeline: _native.Pipeline) -> None: ...


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


class Pipeline:
    """Operations that run one after the other, tile by tile, with intermediates staying on the device.

    A pipeline never changes, can be run any number of times, and can be pickled.
    """

    def __init__(self) -> None:
        self._recipe: tuple[str, bytes] | None = None
        self._steps: list[tuple[str | Step, dict[str, Any]]] = []

    @classmethod
    def load(cls, path: Path) -> "Pipeline":
        """Read a recipe and check it whole. The error lists each mistake with its line."""
        pipeline = cls()
        pipeline._recipe = _native.read_text(os.fsencode(path)), os.fsencode(path)
        pipeline._build()
        return pipeline

    def then(self, operation: str | Step, /, **options: Any) -> "Pipeline":
        """This pipeline with one more step, whose options are checked at once.

        Args:
            operation: The name of a subcommand, such as "gaussian".
            options: Its keywords. One that takes an image also takes a path.
        """
        longer = copy.copy(self)
        longer._steps = [*self._steps, (operation, options)]
        longer._build()
        return longer

    def _build(self, reading: dict[str, Any] | None = None, writing: dict[str, Any] | None = None) -> _native.Pipeline:
        native = _native.Pipeline.parse(*self._recipe) if self._recipe else _native.Pipeline()
        for operation, options in self._steps:
            if isinstance(operation, str):
                native.then(operation, native_options(operation, options))
            else:
                operation._add_to(native, **options)
        native.set_reading(reading or {})
        native.set_writing(writing or {})
        return native

    def _state(self, source: str, reading: dict[str, Any] | None = None) -> list[str]:
        """Changes with the release, the options, and any file that a run on `source` reads."""
        opened = [value for _, options in self._steps for value in options.values() if isinstance(value, LazyImage)]
        own = self._build(reading).state(os.fsencode(source), make_call("cpu"))
        return [own, *(state for image in opened for state in image._state())]

    def open(
        self,
        path: Path,
        dataset: str | None = None,
        *,
        axes: str | None = None,
        salvage: bool | None = None,
        device: str = "auto",
        memory: Memory = None,
        threads: int | None = None,
    ) -> LazyImage:
        """The result for a file, of which only what is indexed is computed. The arguments are those of `run`."""
        return LazyImage(self, path, _given(dataset=dataset, axes=axes, salvage=salvage), (device, memory, threads))

    def __call__(
        self,
        image: Any,
        *,
        color: bool = False,
        device: str = "auto",
        out: Any = None,
        memory: Memory = None,
        threads: int | None = None,
        progress: Progress = None,
    ) -> Any:
        """Run the steps on a NumPy, CuPy or PyTorch array or an Image, and return one of the same kind."""
        if isinstance(source := streamed(image, color), ForeignArray):
            call = make_call(device, memory, threads, 0, out, progress)
            result, report = source.through(self._build(), call).whole(call)
            return from_native(result, image if source.is_bare else source, None, out, report_from(report))
        native, borrowed = to_native(image, "image", color=color)
        call = make_call(device, memory, threads, borrowed.stream, out, progress)
        result, report = self._build().on_image(native, call).whole(call)
        return from_native(result, image, borrowed, out, report_from(report, borrowed))

    def run(
        self,
        source: Path | Image | Any,
        target: Path,
        dataset: str | None = None,
        *,
        axes: str | None = None,
        salvage: bool | None = None,
        overwrite: bool = False,
        compression: str | None = None,
        quality: int | None = None,
        zarr_version: int | None = None,
        report: Path | None = None,
        device: str = "auto",
        memory: Memory = None,
        threads: int | None = None,
        progress: Progress = None,
    ) -> dict[str, Any]:
        """Stream a file of any size, or an array, through the steps into a file. Returns what the steps report.

        `dataset`, `axes` and `salvage` are as in `read`; `overwrite` to `zarr_version` as in `write`. Left
        out, they are the recipe's. `report` names an HTML page of the job.
        `progress` gets the bytes that are done, and in all.
        """
        native = self._build(
            _given(dataset=dataset, axes=axes, salvage=salvage),
            _given(overwrite=overwrite, compression=compression, quality=quality, zarr_version=zarr_version),
        )
        native.set_report(os.fsencode(report or ""))
        borrowed = None
        if is_path(source):
            call = make_call(device, memory, threads, progress=progress)
            lazy = native.on_file(os.fsencode(source), call)  # type: ignore[arg-type]
        elif isinstance(foreign := streamed(source), ForeignArray):
            call = make_call(device, memory, threads, progress=progress)
            lazy = foreign.through(native, call)
        else:
            image, borrowed = to_native(source, "source")
            call = make_call(device, memory, threads, borrowed.stream, progress=progress)
            lazy = native.on_image(image, call)
        return report_from(lazy.write(os.fsencode(target), call), borrowed)


def open(path: Path, dataset: str | None = None, *, axes: str | None = None, salvage: bool = False) -> LazyImage:
    """Open an image without loading it; indexing reads a region. The arguments are those of `read`."""
    return Pipeline().open(path, dataset, axes=axes, salvage=salvage, device="cpu")
