"""Reading and writing whole images."""

import os
from typing import Any

import numpy as np

from . import _native
from ._call import Progress, Unloaded, make_call, to_native
from ._foreign import streamed
from ._image import Image, image_from

Path = str | os.PathLike[str]


def read(path: Path, dataset: str | None = None, *, axes: str | None = None, salvage: bool = False) -> Image:
    """Read an image, with its values as stored. The format is told by content.

    Args:
        path: The file.
        dataset: Which array to read from a file that holds several.
        axes: What the axes mean, where the file does not say or is wrong.
        salvage: Read the whole frames of a truncated file.
    """
    options = {"dataset": "" if dataset is None else str(dataset), "axes": axes or "", "salvage": salvage}
    image = _native.read(os.fsencode(path), options, make_call("cpu"))
    return image_from(np.asarray(image.data), image)


def write(
    path: Path,
    image: Any,
    *,
    color: bool = False,
    overwrite: bool = False,
    compression: str = "auto",
    quality: int = 95,
    zarr_version: int = 2,
    progress: Progress = None,
) -> None:
    """Write an Image or an array. The file appears only when it is whole.

    Args:
        path: The file; its ending sets the format.
        image: An Image, a NumPy, CuPy or PyTorch array, or a LazyImage or another lazy array, which is streamed.
        color: Take the last axis of a bare array as colour samples.
        overwrite: Replace an existing file.
        compression: "none", "deflate" or "zstd", for TIFF, HDF5 and Zarr. "auto" compresses only Zarr.
        quality: From 1 to 100, for JPEG.
        zarr_version: 2 writes OME-Zarr 0.4, and 3 writes OME-Zarr 0.5 with shards.
        progress: Gets the bytes that are done, and in all.
    """
    options = {"overwrite": overwrite, "compression": compression, "quality": quality, "zarr_version": zarr_version}
    image = streamed(image, color)
    if isinstance(image, Unloaded):
        return image._write(path, options, progress)
    native, borrowed = to_native(image, "image", color=color)
    _native.write(os.fsencode(path), native, options, make_call("cpu", stream=borrowed.stream, progress=progress))


def read_angles(path: Path) -> np.ndarray[Any, np.dtype[np.float64]]:
    """Read a list of angles in degrees, from a text file as people save them or from a .npy file."""
    return np.array(_native.read_angles(os.fsencode(path)))
