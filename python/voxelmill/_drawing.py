"""Pictures of keypoints and matches, for looking at."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import ArgumentError
from ._features import on_host
from ._image import Image
from ._operations import statistics

Picture = NDArray[np.uint8]
_COLOURS = np.array([(255, 200, 0), (0, 220, 255), (255, 90, 200), (90, 255, 90)], np.uint8)


def _backdrop(image: Any) -> Picture:
    values = on_host(image.data if isinstance(image, Image) else image).astype(np.float32)
    values = values[..., :3].mean(-1) if values.ndim == 3 and values.shape[-1] in (3, 4) else values
    if values.ndim != 2:
        raise ArgumentError(f"the image has shape {values.shape}; it must be one frame")
    low, high = statistics(values, percentiles=(0.1, 99.9), device="cpu").percentiles
    gray = np.nan_to_num((values - low) / (high - low or 1)).clip(0, 1)
    return np.asarray(np.repeat(255 * gray[..., None], 3, -1), np.uint8)


def _plot(picture: Picture, points: NDArray[Any], index: int) -> None:
    x, y = np.rint(points.real).astype(int), np.rint(points.imag).astype(int)
    inside = (x >= 0) & (y >= 0) & (x < picture.shape[1]) & (y < picture.shape[0])
    picture[y[inside], x[inside]] = _COLOURS[index % len(_COLOURS)]


def _line(start: complex, end: complex) -> NDArray[np.complex128]:
    return np.linspace(start, end, int(abs(end - start)) + 2, dtype=np.complex128)


def draw_keypoints(image: Any, keypoints: Any) -> Image:
    """An RGB picture of a frame, with a circle of twice each keypoint's scale and a line along its angle."""
    picture = _backdrop(image)
    for index, point in enumerate(on_host(keypoints)):
        centre, radius = complex(point["x"], point["y"]), 2 * float(point["scale"])
        _plot(picture, centre + radius * np.exp(_line(0, 2j * np.pi * radius) / radius), index)
        _plot(picture, _line(centre, centre + radius * np.exp(1j * np.radians(point["angle"]))), index)
    return Image(picture, "YXS")


def draw_matches(first_image: Any, first: Any, second_image: Any, second: Any, pairs: Any) -> Image:
    """An RGB picture of two frames side by side, with a line for each of the `pairs` that `match` returned."""
    left, right, indices = _backdrop(first_image), _backdrop(second_image), on_host(pairs)
    height = max(len(left), len(right))
    picture = np.hstack([np.pad(side, ((0, height - len(side)), (0, 0), (0, 0))) for side in (left, right)])
    for index, (start, end) in enumerate(
        zip(on_host(first)[indices[:, 0]], on_host(second)[indices[:, 1]], strict=True)
    ):
        _plot(picture, _line(complex(start["x"], start["y"]), complex(end["x"] + left.shape[1], end["y"])), index)
    return Image(picture, "YXS")
