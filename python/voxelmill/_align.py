"""Registering pairs and aligning stacks."""

import json
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _native
from ._call import ImageT, Memory, apply, image_option, make_call, plain_options, to_native
from ._transforms import Alignment, Path, Registration, alignment_from


def register(
    reference: Any,
    moving: Any,
    model: str = "affine",
    flat: Any = None,
    dark: Any = None,
    mask: Any = None,
    *,
    region: Sequence[int] | None = None,
    refine: bool = True,
    max_uncertainty_px: float = 2,
    color: bool = False,
    device: str = "auto",
    threads: int | None = None,
) -> Registration:
    """Find how one frame has moved against another. A blank or unrelated frame gives a result that is not `ok`.

    Args:
        reference: A NumPy, CuPy or PyTorch array, or an Image.
        moving: The same; it may differ in size, type and brightness.
        model: "shift", "rigid", "similarity", "affine" or "homography".
        flat: One or more frames without the sample, to divide by while estimating.
        dark: One or more frames without light, to subtract while estimating.
        mask: Pixels where this is 0 are not used, in either frame.
        region: Estimate on this part of the reference: x, y, width, height.
        refine: Refine the transform on the pixels.
        max_uncertainty_px: A result whose corners are less certain than this is not ok.
        color: Take the last axis of bare arrays as colour samples, and use their gray.
        device: "auto", "cpu", "cuda[:n]" or "opencl[:n]".
        threads: CPU threads; all cores if not given.
    """
    still, first = to_native(reference, "reference", color=color)
    moved, second = to_native(moving, "moving", color=color)
    options = plain_options(
        model=model,
        flat=image_option(flat, "flat"),
        dark=image_option(dark, "dark"),
        mask=image_option(mask, "mask"),
        region=region,
        refine=refine,
        max_uncertainty_px=max_uncertainty_px,
    )
    call = make_call(device, None, threads, first.stream or second.stream)
    return alignment_from(json.loads(_native.register(still, moved, options, call)))[0]


def align(
    stack: ImageT,
    model: str = "affine",
    reference: Any = "first",
    *,
    flat: Any = None,
    dark: Any = None,
    mask: Any = None,
    region: Sequence[int] | None = None,
    refine: bool = True,
    max_uncertainty_px: float = 2,
    axis: str = "",
    channel: int | None = None,
    projection: str = "mean",
    fixed_pattern: bool | None = None,
    canvas: str = "keep",
    interpolation: str = "cubic",
    fill: float = 0,
    clamp: bool = False,
    strict: bool = False,
    transforms: Path = "",
    report: Path = "",
    color: bool = False,
    device: str = "auto",
    out: Any = None,
    memory: Memory = None,
    threads: int | None = None,
) -> tuple[ImageT, Alignment]:
    """Align a stack. A frame that cannot be aligned is flagged, takes its neighbours' transform and gives a warning.

    Args:
        stack: A NumPy, CuPy or PyTorch array, or an Image. The aligned stack is of the same kind and type.
        model: "shift", "rigid", "similarity", "affine" or "homography".
        reference: "first", "previous", "mean" (an iterated template), a frame's index, an image or its path.
        flat: As for `register`; so are `dark`, `mask`, `region`, `refine` and `max_uncertainty_px`.
        axis: The letter of the axis to align along; T, or else the first, if not given.
        channel: Estimate on this channel; on all together if not given.
        projection: How planes and channels are merged for estimating: "mean" or "max".
        fixed_pattern: Find a pattern fixed to the detector from the frames. By default this is done if there is no
            flat and the frames show one.
        canvas: "keep" the reference's area, "crop" to what all frames cover, or "expand" to hold them all.
        interpolation: As for `warp`; so are `fill` and `clamp`.
        strict: Raise ResultError if any frame cannot be aligned.
        transforms: Write the transforms and verdicts to this new .json or .csv file.
        report: Write a report to this new .html file.
        color: Take the last axis of bare arrays as colour samples.
        device: "auto", "cpu", "cuda[:n]" or "opencl[:n]".
        out: An array of the result's shape and type, to receive it.
        memory: Working memory, in bytes or such as "2G".
        threads: CPU threads; all cores if not given.

    Returns:
        The aligned stack, and a list with each frame's Registration.
    """
    options: dict[str, Any] = {
        "model": model,
        "flat": image_option(flat, "flat"),
        "dark": image_option(dark, "dark"),
        "mask": image_option(mask, "mask"),
        "region": region,
        "refine": refine,
        "max_uncertainty_px": max_uncertainty_px,
        "axis": axis,
        "channel": channel,
        "projection": projection,
        "fixed_pattern": fixed_pattern,
        "canvas": canvas,
        "interpolation": interpolation,
        "fill": fill,
        "clamp": clamp,
        "strict": strict,
        "transforms": transforms,
        "report": report,
    }
    if isinstance(reference, (str, int, np.integer, os.PathLike)):
        options["reference"] = reference
    else:
        options["reference_frame"] = to_native(reference, "reference", color=color)[0]
    reports: dict[str, Any] = {}
    aligned = apply("align", stack, options, color, device, out, memory, threads, reports)
    return aligned, alignment_from(reports["alignment"])
