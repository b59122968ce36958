"""The backward passes of reconstructions."""

from collections.abc import Callable
from typing import Any, cast

from . import _native
from ._beams import Geometry, native_geometry
from ._call import ImageT, Memory, Numbers, from_native, image_option, make_call, plain_options, to_native


def fbp_backward(
    gradient: ImageT,
    geometry: Geometry,
    *,
    pixel_size: float = 1,
    filter: str = "ramp",
    pad: float = 0.25,
    device: str = "auto",
    out: Any = None,
    memory: Memory = None,
    threads: int | None = None,
) -> ImageT:
    """The transpose of `fbp`: from a gradient with respect to its result, that with respect to the sinogram."""
    native, borrowed = to_native(gradient, "gradient")
    options = plain_options(pixel_size=pixel_size, filter=filter, pad=pad)
    call = make_call(device, memory, threads, borrowed.stream, out)
    result = _native.fbp_backward(native, native_geometry(geometry), options, call)
    return cast(ImageT, from_native(result, gradient, borrowed, out))


def sart_vjp(
    sinogram: ImageT,
    geometry: Geometry,
    *,
    size: Numbers | None = None,
    pixel_size: float = 1,
    sweeps: int = 3,
    relaxation: float = 1,
    nonnegative: bool = True,
    order: Numbers | None = None,
    initial: Any = None,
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
    options = plain_options(
        size=size,
        pixel_size=pixel_size,
        sweeps=sweeps,
        relaxation=relaxation,
        nonnegative=nonnegative,
        order=order,
        initial=image_option(initial, "initial"),
        subsets=subsets,
        lower=lower,
        upper=upper,
    )
    given, source = to_native(sinogram, "sinogram")
    call = make_call(device, memory, threads, source.stream, out)
    image, tape = _native.taped_sart(given, native_geometry(geometry), options, call)

    def backward(gradient: ImageT) -> tuple[ImageT, ImageT]:
        native, borrowed = to_native(gradient, "gradient")
        of_sinogram, of_initial = tape.backward(native, make_call(device, memory, threads, borrowed.stream))
        return from_native(of_sinogram, gradient, borrowed), from_native(of_initial, gradient, borrowed)

    return from_native(image, sinogram, source, out), backward
