"""Projection and reconstruction as PyTorch autograd functions.

Images are (y, x) or (..., z, y, x), and sinograms (views, bins) or (..., views, rows, bins). So a batch of single
slices is (batch, 1, y, x), and its sinograms are (batch, views, 1, bins). CUDA tensors stay on their card and its
current stream. Arithmetic is float32; a float64 input gives a float64 result of that accuracy.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from . import _gradients, _operations
from ._beams import Geometry
from ._call import Numbers
from ._errors import ArgumentError

__all__ = ["backproject", "fbp", "project", "sart"]


class _Linear(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    """A linear map, given with its transpose."""

    @staticmethod
    def forward(
        context: Any, tensor: Tensor, function: Callable[..., Tensor], transpose: Callable[..., Tensor]
    ) -> Tensor:
        context.maps = transpose, function
        return function(tensor.detach())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Linear.apply(gradient, *context.maps), None, None


class _Sart(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    @staticmethod
    def forward(context: Any, sinogram: Tensor, initial: Tensor | None, options: dict[str, Any]) -> Tensor:
        start = None if initial is None else initial.detach()
        image, context.undo = _gradients.sart_vjp(sinogram.detach(), initial=start, **options)
        return image

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator, unused-ignore]
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None, None]:
        of_sinogram, of_initial = context.undo(gradient)
        return of_sinogram, of_initial if context.needs_input_grad[1] else None, None


def _crosses_slices(geometry: Geometry) -> bool:
    return isinstance(geometry, Geometry) and geometry._crosses_slices


def _over_batch(
    function: Callable[..., Tensor], geometry: Geometry, tensor: Tensor, *images: Tensor, takes_image: bool = False
) -> Tensor:
    """Apply a function of up to three axes. Slices of a parallel or fan beam go through together, as one stack."""
    if not all(isinstance(value, Tensor) for value in (tensor, *images)):
        raise ArgumentError("voxelmill.torch takes tensors; for other arrays, call the function in voxelmill itself")
    batch = tensor.shape[:-3]
    if any(image.shape[:-3] != batch or image.device != tensor.device for image in images):
        raise ArgumentError(f"initial must have the sinogram's batch axes {tuple(batch)}, and be on {tensor.device}")
    if not batch:
        result = function(tensor, *images)
    elif _crosses_slices(geometry):
        scans = zip(*(value.flatten(0, -4) for value in (tensor, *images)), strict=True)
        result = torch.stack([function(*values) for values in scans]).unflatten(0, batch)
    elif takes_image:
        result = function(tensor.flatten(0, -3)).unflatten(1, tensor.shape[:-2]).movedim(0, -3)
    else:
        stack = function(tensor.movedim(-3, 0).flatten(1, -2), *(image.flatten(0, -3) for image in images))
        result = stack.unflatten(0, (*batch, tensor.shape[-2]))
    return result.double() if tensor.dtype == torch.float64 else result


def _size_in_batch(size: Any, sinogram: Tensor, geometry: Geometry) -> Any:
    """A batch of slices is one stack, so a size that counts the slices of one scan must lose that count."""
    counts_slices = np.shape(size) == (3,) and np.ndim(sinogram) > 3 and size[0] == sinogram.shape[-2]
    return size[1:] if counts_slices and not _crosses_slices(geometry) else size


def project(image: Tensor, geometry: Geometry, *, pixel_size: float = 1, device: str = "auto") -> Tensor:
    """`voxelmill.project`, with gradients."""
    options: dict[str, Any] = {"geometry": geometry, "pixel_size": pixel_size, "device": device}

    def one(stack: Tensor) -> Any:
        transpose = partial(_operations.backproject, size=tuple(stack.shape), **options)
        return _Linear.apply(stack, partial(_operations.project, **options), transpose)

    return _over_batch(one, geometry, image, takes_image=True)


def _reconstruct(function: Any, transpose: Any, sinogram: Tensor, size: Any, **options: Any) -> Tensor:
    size = _size_in_batch(size, sinogram, options["geometry"])
    maps = partial(function, size=size, **options), partial(transpose, **options)
    return _over_batch(lambda stack: _Linear.apply(stack, *maps), options["geometry"], sinogram)


def backproject(
    sinogram: Tensor, geometry: Geometry, *, size: Numbers | None = None, pixel_size: float = 1, device: str = "auto"
) -> Tensor:
    """`voxelmill.backproject`, with gradients."""
    maps = _operations.backproject, _operations.project
    return _reconstruct(*maps, sinogram, size, geometry=geometry, pixel_size=pixel_size, device=device)


def fbp(
    sinogram: Tensor,
    geometry: Geometry,
    *,
    size: Numbers | None = None,
    pixel_size: float = 1,
    filter: str = "ramp",
    pad: float = 0.25,
    device: str = "auto",
) -> Tensor:
    """`voxelmill.fbp`, with gradients."""
    options = {"geometry": geometry, "pixel_size": pixel_size, "filter": filter, "pad": pad, "device": device}
    return _reconstruct(_operations.fbp, _gradients.fbp_backward, sinogram, size, **options)


def sart(
    sinogram: Tensor,
    geometry: Geometry,
    *,
    size: Numbers | None = None,
    pixel_size: float = 1,
    sweeps: int = 3,
    relaxation: float = 1,
    nonnegative: bool = True,
    order: Numbers | None = None,
    initial: Tensor | None = None,
    subsets: int | None = None,
    lower: float | None = None,
    upper: float | None = None,
    device: str = "auto",
) -> Tensor:
    """`voxelmill.sart`, with first derivatives for the sinogram and for `initial`."""
    options = dict(locals()) | {"size": _size_in_batch(size, sinogram, geometry)}
    del options["sinogram"], options["initial"]

    def one(stack: Tensor, start: Tensor | None = None) -> Any:
        if torch.is_grad_enabled() and any(value is not None and value.requires_grad for value in (stack, start)):
            return _Sart.apply(stack, start, options)
        return _operations.sart(stack, initial=start, **options)

    return _over_batch(one, geometry, sinogram, *([] if initial is None else [initial]))
