"""Projection and reconstruction.

Sinograms are (views, bins) or (views, rows, bins), and images (y, x) or (z, y, x). `size` is the result's width or its
shape, by default as wide as the detector; `pixel_size` is in the geometry's unit; `mask` zeroes what lies outside the
field of view. Results are float32.
"""

from collections.abc import Callable
from typing import Any, cast

from . import _native
from ._beams import Geometry, native_geometry
from ._call import ImageT, Memory, Numbers, from_native, image_option, make_call, plain_option, to_native
from ._errors import ArgumentError

__all__ = ["backproject", "cgls", "fbp", "fbp_backward", "gridrec", "project", "sart", "sart_vjp", "sirt", "tv"]

Callback = Callable[[int, float], object] | None
"""Gets the number of an iteration, from 1, and ‖sinogram − project(image)‖ / ‖sinogram‖. A true result stops."""


def _run(function: Callable[..., Any], name: str, arguments: dict[str, Any]) -> Any:
    """Call the library with a function's own arguments. `name` is that of its array."""
    options = dict(arguments)
    array, geometry, out = options.pop(name), options.pop("geometry"), options.pop("out")
    callback = options.pop("callback", None)
    if callback is not None and not callable(callback):
        raise ArgumentError(f"callback is {callback!r}; it must be a function of the iteration and the residual")
    if "initial" in options:
        options["initial"] = image_option(options["initial"], "initial")
    native, borrowed = to_native(array, name)
    call = make_call(options.pop("device"), options.pop("memory"), options.pop("threads"), borrowed.stream, out)
    plain = {key: plain_option(value) for key, value in options.items()}
    result = function(native, native_geometry(geometry), plain, callback, call)
    if isinstance(result, tuple):
        return from_native(result[0], array, borrowed, out), result[1]
    return from_native(result, array, borrowed, out)


def project(
    image: ImageT,
    geometry: Geometry,
    pixel_size: float = 1,
    *,
    device: str = "auto",
    out: Any = None,
    memory: Memory = None,
    threads: int | None = None,
) -> ImageT:
    """The line integrals of an image or a volume."""
    return cast(ImageT, _run(_native.project, "image", locals()))


def backproject(
    sinogram: ImageT,
    geometry: Geometry,
    size: Numbers | None = None,
    pixel_size: float = 1,
    *,
    mask: bool = False,
    device: str = "auto",
    out: Any = None,
    memory: Memory = None,
    threads: int | None = None,
) -> ImageT:
    """The exact transpose of `project`. It is no reconstruction: see `fbp`."""
    return cast(ImageT, _run(_native.backproject, "sinogram", locals()))


def fbp(
    sinogram: ImageT,
    geometry: Geometry,
    size: Numbers | None = None,
    pixel_size: float = 1,
    filter: str = "ramp",
    *,
    pad: float = 0.25,
    mask: bool = False,
    device: str = "auto",
    out: Any = None,
    memory: Memory = None,
    threads: int | None = None,
) -> ImageT:
    """Filtered backprojection, or FDK for a cone. Uneven angles, short scans and offset detectors are weighted.

    Args:
        filter: "ramp", "shepp-logan", "cosine" or "hann", from the sharpest to the smoothest.
        pad: Detector widths over which each edge fades out, for a sample wider than the detector.
    """
    return cast(ImageT, _run(_native.fbp, "sinogram", locals()))


def fbp_backward(
    gradient: ImageT,
    geometry: Geometry,
    pixel_size: float = 1,
    filter: str = "ramp",
    *,
    pad: float = 0.25,
    device: str = "auto",
    out: Any = None,
    memory: Memory = None,
    threads: int | None = None,
) -> ImageT:
    """The transpose of `fbp`: from a gradient with respect to its result, that with respect to the sinogram."""
    return cast(ImageT, _run(_native.fbp_backward, "gradient", locals()))


def gridrec(
    sinogram: ImageT,
    geometry: Geometry,
    size: Numbers | None = None,
    pixel_size: float = 1,
    filter: str = "ramp",
    *,
    pad: float = 0.25,
    mask: bool = False,
    device: str = "auto",
    out: Any = None,
    memory: Memory = None,
    threads: int | None = None,
) -> ImageT:
    """As `fbp` for a parallel beam, through the Fourier transform: N² log N operations, not N³."""
    return cast(ImageT, _run(_native.gridrec, "sinogram", locals()))


def sart(
    sinogram: ImageT,
    geometry: Geometry,
    size: Numbers | None = None,
    pixel_size: float = 1,
    sweeps: int = 3,
    relaxation: float = 1,
    nonnegative: bool = True,
    order: Numbers | None = None,
    initial: Any = None,
    *,
    subsets: int | None = None,
    lower: float | None = None,
    upper: float | None = None,
    tolerance: float = 0,
    callback: Callback = None,
    mask: bool = False,
    device: str = "auto",
    out: Any = None,
    memory: Memory = None,
    threads: int | None = None,
) -> ImageT:
    """SART: x ← clamp(x + relaxation · Aᵀ((b − A x) / A 1) / Aᵀ 1), for one view or subset after another.

    Args:
        sweeps: Passes through all views.
        nonnegative: Hold pixels at or above zero.
        order: Every view once, in the order to take them. By default, successive views are far apart.
        initial: The image to start from; zero if not given.
        subsets: Updates in a sweep, each with a run of the order; one for each view if not given.
        lower: The lowest value of a pixel, in place of zero.
        upper: The highest value of a pixel.
        tolerance: Stop once ‖sinogram − project(image)‖ / ‖sinogram‖ is this low.
        callback: Gets the number of each sweep, from 1, and that residual. A true result stops.
    """
    return cast(ImageT, _run(_native.sart, "sinogram", locals()))


def sirt(
    sinogram: ImageT,
    geometry: Geometry,
    size: Numbers | None = None,
    pixel_size: float = 1,
    iterations: int = 100,
    nonnegative: bool = True,
    *,
    relaxation: float = 1,
    initial: Any = None,
    lower: float | None = None,
    upper: float | None = None,
    tolerance: float = 0,
    callback: Callback = None,
    mask: bool = False,
    device: str = "auto",
    out: Any = None,
    memory: Memory = None,
    threads: int | None = None,
) -> ImageT:
    """SIRT: `sart` with all views in each update."""
    return cast(ImageT, _run(_native.sirt, "sinogram", locals()))


def cgls(
    sinogram: ImageT,
    geometry: Geometry,
    size: Numbers | None = None,
    pixel_size: float = 1,
    iterations: int = 20,
    *,
    initial: Any = None,
    tolerance: float = 0,
    callback: Callback = None,
    mask: bool = False,
    device: str = "auto",
    out: Any = None,
    memory: Memory = None,
    threads: int | None = None,
) -> ImageT:
    """Least squares by conjugate gradients, without bounds. The other arguments are those of `sart`."""
    return cast(ImageT, _run(_native.cgls, "sinogram", locals()))


def tv(
    sinogram: ImageT,
    geometry: Geometry,
    size: Numbers | None = None,
    pixel_size: float = 1,
    iterations: int = 100,
    weight: float = 0.003,
    *,
    nonnegative: bool = True,
    initial: Any = None,
    lower: float | None = None,
    upper: float | None = None,
    tolerance: float = 0,
    callback: Callback = None,
    mask: bool = False,
    device: str = "auto",
    out: Any = None,
    memory: Memory = None,
    threads: int | None = None,
) -> ImageT:
    """Least squares with total variation, for few views and limited angles. The other arguments are those of `sart`.

    Args:
        weight: The strength of the smoothing, relative to the mean attenuation. Raise it for noisy data.
    """
    return cast(ImageT, _run(_native.tv, "sinogram", locals()))


def sart_vjp(
    sinogram: ImageT,
    geometry: Geometry,
    size: Numbers | None = None,
    pixel_size: float = 1,
    sweeps: int = 3,
    relaxation: float = 1,
    nonnegative: bool = True,
    order: Numbers | None = None,
    initial: Any = None,
    *,
    subsets: int | None = None,
    lower: float | None = None,
    upper: float | None = None,
    device: str = "auto",
    out: Any = None,
    memory: Memory = None,
    threads: int | None = None,
) -> tuple[ImageT, Callable[[ImageT], tuple[ImageT, ImageT]]]:
    """`sart` with its backward pass. Where the bounds took hold is saved, as one bit for each pixel and update.

    Returns:
        The image, and a function from the gradient of a loss with respect to it, to the gradients with respect to the
        sinogram and to the starting image.
    """
    image, tape = _run(_native.taped_sart, "sinogram", locals())

    def backward(gradient: ImageT) -> tuple[ImageT, ImageT]:
        native, borrowed = to_native(gradient, "gradient")
        of_sinogram, of_initial = tape.backward(native, make_call(device, memory, threads, borrowed.stream))
        return from_native(of_sinogram, gradient, borrowed), from_native(of_initial, gradient, borrowed)

    return image, backward
