"""Deconvolution, whose PSF may be an array or a file."""

import os
from typing import Any, cast

from ._call import ImageT, Memory, apply, image_option
from ._files import read


def deconvolve(
    image: ImageT,
    psf: Any,
    iterations: int = 10,
    psf_remove_background: bool | None = None,
    psf_center: bool | None = None,
    psf_resample: bool | None = None,
    *,
    color: bool = False,
    device: str = "auto",
    out: Any = None,
    memory: Memory = None,
    threads: int | None = None,
) -> ImageT:
    """Undo a known blur in 2D or 3D, by Richardson-Lucy iterations. The result is float32.

    Args:
        image: A NumPy, CuPy or PyTorch array, or an Image. The result is of the same kind.
        psf: The point spread function: an image for 2D, a volume for 3D. An array or Image is only normalised, and
            its origin is at index `shape // 2`. For the path of a file, the three steps below are on by default.
        iterations: More give finer detail and more noise.
        psf_remove_background: Subtract the PSF's background and zero its noise.
        psf_center: Move the PSF's peak to its middle.
        psf_resample: Resample the PSF to the image's voxel size, where both are known.
        color: Take the last axis of a bare array as colour samples.
        device: "auto", "cpu", "cuda[:n]" or "opencl[:n]".
        out: A float32 array of the image's shape, to receive the result.
        memory: Working memory, in bytes or such as "2G". A volume that does not fit is done in overlapping tiles.
        threads: CPU threads; all cores if not given.
    """
    is_file = isinstance(psf, (str, os.PathLike))
    steps = {"psf_remove_background": psf_remove_background, "psf_center": psf_center, "psf_resample": psf_resample}
    options: dict[str, Any] = {name: is_file if value is None else value for name, value in steps.items()}
    options |= {"psf": image_option(read(psf) if is_file else psf, "psf"), "iterations": iterations}
    return cast(ImageT, apply("deconvolve", image, options, color, device, out, memory, threads))
