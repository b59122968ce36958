"""Images as napari's layers: one for each channel, with its scale, name and colour."""

from typing import Any

import dask.array as da
import numpy as np

from .._errors import Error
from .._image import Image
from .._lazy import LazyImage
from .._pipeline import Pipeline
from .._pipeline import open as open_file
from ._source import KEY, Source

LayerData = tuple[Any, dict[str, Any], str]
COLORS = ("#00ff00", "#ff00ff", "#0080ff", "#ffff00", "#ff0000", "#00ffff", "#ff8000", "#ffffff")
MOST_CHANNELS = 16
"""More than this get a slider, and not a layer each."""
LONGEST_SIDE = 4096
"""A file with longer frames gets coarser levels."""


def _has_layer_for_each_channel(image: Any) -> bool:
    return "C" in image.axes and image.shape[image.axes.index("C")] <= MOST_CHANNELS


def _is_rgb(image: Any) -> bool:
    return "S" in image.axes and image.shape[image.axes.index("S")] in (3, 4)


def shown_axes(image: Any) -> list[int]:
    """The image's axes that are napari's dimensions, in its order: the frame's are last."""
    hidden = "C" * _has_layer_for_each_channel(image) + "S" * _is_rgb(image)
    axes = [axis for axis, letter in enumerate(image.axes) if letter not in hidden]
    return sorted(axes, key=lambda axis: "YX".find(image.axes[axis]))


def placement(image: Any) -> dict[str, list[Any]]:
    """The scale, translation, units and labels of its layers."""
    letters = [image.axes[axis] for axis in shown_axes(image)]
    steps = dict(image.voxel_size_um) | ({"T": image.time_step_s} if image.time_step_s else {})
    starts = dict(image.origin_um) | {"T": image.time_origin_s}
    return {
        "scale": [steps.get(letter, 1) for letter in letters],
        "translate": [starts.get(letter, 0) if letter in steps else 0 for letter in letters],
        "units": ["pixel" if letter not in steps else "s" if letter == "T" else "um" for letter in letters],
        "axis_labels": letters,
    }


def _in_planes(image: Image | LazyImage) -> Any:
    if isinstance(image, Image):
        return image.data
    chunks = tuple(2048 if letter in "YX" else -1 if letter == "S" else 1 for letter in image.axes)
    return da.from_array(image, chunks, name=False, fancy=False, meta=np.empty((0,) * image.ndim, image.dtype))


def _levels_of(source: Source) -> list[Any]:
    """The image, then OME-Zarr's own coarser levels, or else ones that are computed when they are shown."""
    levels = [source.image]
    frame = shown_axes(source.image)[-2:]
    while source.path and len(frame) == 2 and max(sides := [levels[-1].shape[axis] for axis in frame]) > LONGEST_SIDE:
        factor = 2 ** len(levels)
        try:
            stored = (
                open_file(source.path, str(len(levels)))
                if source.path.endswith(".zarr") and not source.own_dataset
                else None
            )
        except Error:
            stored = None
        if stored is not None and stored.axes == source.image.axes and stored.shape[frame[1]] < sides[1]:
            levels.append(stored)
        elif min(sides) >= 2:
            levels.append(
                Pipeline()
                .then("bin", factor=factor)
                .open(source.path, source.own_dataset, axes=source.image.axes, device="cpu")
            )
        else:
            break
    return [_in_planes(level) for level in levels]


def _contrast_of(data: Any, frame_axes: int) -> tuple[float, float]:
    """From the middle of the middle frame."""
    middle = [length // 2 for length in data.shape[: data.ndim - frame_axes]]
    frame = [slice(max(length // 2 - 1024, 0), length // 2 + 1024) for length in data.shape[len(middle) :]]
    values = np.asarray(data[(*middle, *frame)], np.float64)
    values = values[np.isfinite(values)]
    low, high = np.percentile(values, (0.2, 99.8)) if values.size else (0, 1)
    high = high if high > low else values.max()
    return float(low), float(high if high > low else low + max(abs(low), 1))


def _colormap_of(image: Any, channel: int, channels: int) -> Any:
    if image.channel_luts and image.channel_luts[channel]:
        return {"colors": np.reshape(image.channel_luts[channel], (3, 256)).T / 255}
    color = image.channel_colors[channel] if image.channel_colors else ""
    return color or (COLORS[channel % len(COLORS)] if channels > 1 else "gray")


def layers_of(source: Source, name: str) -> list[LayerData]:
    image, levels = source.image, _levels_of(source)
    is_rgb, splits = _is_rgb(image), _has_layer_for_each_channel(image)
    order = [*[image.axes.find("C")] * splits, *shown_axes(image), *[image.axes.find("S")] * is_rgb]
    levels = [(abs(level) if level.dtype.kind == "c" else level).transpose(order) for level in levels]
    channels = levels[0].shape[0] if splits else 1
    is_described = splits or "C" not in image.axes
    layers = []
    for channel in range(channels):
        data = [level[channel] if splits else level for level in levels]
        label = image.channel_names[channel] if is_described and image.channel_names else ""
        about: dict[str, Any] = {
            "name": f"{name}: {label or channel}" if label or channels > 1 else name,
            "metadata": {KEY: source},
            "rgb": is_rgb,
            "multiscale": len(data) > 1,
            "blending": "additive" if channel > 0 else "translucent_no_depth",
            **placement(image),
        }
        if not (is_rgb and image.dtype == np.uint8):
            about["contrast_limits"] = _contrast_of(data[-1], min(2 + is_rgb, data[-1].ndim))
        if not is_rgb:
            about["colormap"] = _colormap_of(image, channel, channels) if is_described else "gray"
        layers.append((data if len(data) > 1 else data[0], about, "image"))
    return layers
