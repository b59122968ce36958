"""The package's functions, for Dask arrays."""

import inspect
from collections.abc import Callable
from typing import Any

import dask.array as da

import voxelmill

from .. import _files, _pipeline
from .._catalog import catalog
from .._errors import ArgumentError
from .._image import Image, image_from
from ._blocks import apply
from ._solvers import is_one_problem, solve

RUNNING = ("color", "device", "memory", "threads")


def lazy_version(entry: dict[str, Any]) -> Callable[..., Any]:
    """The function of a catalog entry, with `chunks=` in place of `out=`."""
    name = entry["name"]
    eager = getattr(voxelmill, name)
    signature = inspect.signature(eager)

    def lazy(*arguments: Any, chunks: Any = None, **keywords: Any) -> Any:
        options = dict(signature.bind(*arguments, **keywords).arguments)
        image = options.pop(next(iter(signature.parameters)))
        for unusable in ("out", "progress", "callback", "initial"):
            if options.pop(unusable, None) is not None:
                raise ArgumentError(f"{unusable} cannot be used with a Dask array")
        running = {key: options.pop(key) for key in RUNNING if key in options}
        if entry["role"] == "iterative" and is_one_problem(options):
            defaults = {key: parameter.default for key, parameter in signature.parameters.items()}
            return solve(name, image, options, defaults, chunks, running)
        slabs = entry["input"] == "sinogram"
        if name == "project" and chunks is None and len(image.shape) == 3:
            chunks = (-1, "auto", -1)
        return apply(_pipeline.Pipeline().then(name, **options), image, chunks=chunks, slabs=slabs, **running)

    lazy.__name__ = lazy.__qualname__ = name
    lazy.__doc__ = f"`voxelmill.{name}` on a Dask array, lazily; `chunks` are the result's.\n\n{eager.__doc__}"
    return lazy


def lazy_functions() -> dict[str, Callable[..., Any]]:
    entries = [
        entry for entry in catalog() if entry["role"] != "measurement" and entry["name"] not in ("align", "stitch")
    ]
    return {entry["name"]: lazy_version(entry) for entry in entries}


def read(path: _files.Path, dataset: str | None = None, *, axes: str | None = None, chunks: Any = None) -> Image:
    """An Image whose data is a Dask array, by default in chunks of whole frames. Workers read the file themselves."""
    file = _pipeline.open(path, dataset, axes=axes)
    wish = tuple(-1 if axis in "YXS" else "auto" for axis in file.axes) if chunks is None else chunks
    return image_from(da.from_array(file, wish, name=False, fancy=False), file._stage.metadata)
