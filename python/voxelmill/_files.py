"""Reading and writing whole images."""

import os
from typing import Any

import numpy as np

from . import _native
from ._call import make_call, to_native
from ._image import Image

Path = str | os.PathLike[str]


def read(path: Path, dataset: str | None = None, *, axes: str | None = None) -> Image:
    """Read an image, with its values as stored. The format is told by content.

    Args:
        path: The file.
        dataset: Which array to read from a file that holds several.
        axes: What the axes mean, where the file does not say or is wrong.
    """
    image = _native.read(os.fsencode(path), {"dataset": dataset or "", "axes": axes or ""}, make_call("cpu"))
    return Image(np.asarray(image.data), image.axes, image.voxel_size_um)


def write(path: Path, image: Any, *, color: bool = False, overwrite: bool = False) -> None:
    """Write an Image or an array. The file appears only when it is whole.

    Args:
        path: The file; its ending sets the format.
        image: An Image, or a NumPy, CuPy or PyTorch array.
        color: Take the last axis of a bare array as colour samples.
        overwrite: Replace an existing file.
    """
    native, borrowed = to_native(image, "image", color=color)
    _native.write(os.fsencode(path), native, {"overwrite": overwrite}, make_call("cpu", stream=borrowed.stream))
