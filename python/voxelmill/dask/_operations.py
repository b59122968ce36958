"""The package's functions, for Dask arrays."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import dask.array as da

import voxelmill

from .. import _files, _native, _pipeline
from .._beams import Geometry, native_geometry
from .._call import plain_options
from .._errors import ArgumentError
from .._image import Image
from ._blocks import apply

TOMOGRAPHY = ("project", "backproject", "fbp", "gridrec", "sart", "sirt", "cgls", "tv")
RUNNING = ("color", "device", "memory", "threads")


@dataclass
class TomographyStep:
    name: str
    geometry: Geometry

    def _add_to(self, pipeline: _native.Pipeline, **options: Any) -> None:
        getattr(_native, f"then_{self.name}")(pipeline, native_geometry(self.geometry), plain_options(**options))


def lazy_version(name: str) -> Callable[..., Any]:
    """The function of that name, with `chunks=` in place of `out=`."""
    eager = getattr(voxelmill, name)
    signature = inspect.signature(eager)

    def lazy(*arguments: Any, chunks: Any = None, **keywords: Any) -> Any:
        options = dict(signature.bind(*arguments, **keywords).arguments)
        image = options.pop(next(iter(signature.parameters)))
        for unusable in ("out", "callback", "initial"):
            if options.pop(unusable, None) is not None:
                raise ArgumentError(f"{unusable} cannot be used with a Dask array")
        running = {key: options.pop(key) for key in RUNNING if key in options}
        step = TomographyStep(name, options.pop("geometry")) if name in TOMOGRAPHY else name
        slabs = name in TOMOGRAPHY and name != "project"
        if name == "project" and chunks is None and len(image.shape) == 3:
            chunks = (-1, "auto", -1)
        return apply(_pipeline.Pipeline().then(step, **options), image, chunks=chunks, slabs=slabs, **running)

    lazy.__name__ = lazy.__qualname__ = name
    lazy.__doc__ = f"`voxelmill.{name}` on a Dask array, lazily; `chunks` are the result's.\n\n{eager.__doc__}"
    return lazy


def lazy_functions() -> dict[str, Callable[..., Any]]:
    names = [entry["name"] for entry in _native.catalog() if entry["name"] != "align"]
    return {name: lazy_version(name) for name in (*names, *TOMOGRAPHY) if hasattr(voxelmill, name)}


def read(path: _files.Path, dataset: str | None = None, *, axes: str | None = None, chunks: Any = None) -> Image:
    """An Image whose data is a Dask array, by default in chunks of whole frames. Workers read the file themselves."""
    file = _pipeline.open(path, dataset, axes=axes)
    wish = tuple(-1 if axis in "YXS" else "auto" for axis in file.axes) if chunks is None else chunks
    return Image(da.from_array(file, wish, name=False, fancy=False), file.axes, file.voxel_size_um)
