"""Everyday operations on uint16 and colour frames, with windows and matrices far from those of the filter jobs."""

import importlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import cv2
import numpy as np
from job import Job, Place, close, micrograph
from scipy import ndimage
from skimage import color

import voxelmill as vm

KERNEL = np.random.default_rng(0).random((5, 5), np.float32) / 14
# Each takes an ndimage module and a frame. SciPy's result is the reference, and CuPy's time is the peer on a card.
Formula = Callable[[Any, Any], Any]


def formulas(side: int) -> dict[str, tuple[Callable[..., Any], Formula, Callable[[Any], Any]]]:
    """For each job: our call, its formula, and OpenCV's call."""
    turn, larger = cv2.getRotationMatrix2D((side / 2, side / 2), 30, 1), (side * 3 // 2,) * 2
    swapped = turn[::-1][:, [1, 0, 2]]
    return {
        "gaussian, sigma 8": (
            partial(vm.gaussian, sigma=8),
            lambda nd, a: nd.gaussian_filter(a, 8, mode="nearest"),
            lambda a: cv2.GaussianBlur(a, (65, 65), 8),
        ),
        "median, 5x5": (
            partial(vm.median, radius=2),
            lambda nd, a: nd.median_filter(a, 5, mode="nearest"),
            lambda a: cv2.medianBlur(a, 5),
        ),
        "convolve, 5x5": (
            partial(vm.convolve, kernel=KERNEL),
            lambda nd, a: nd.correlate(a, np.asarray(KERNEL, like=a), mode="nearest"),
            lambda a: cv2.filter2D(a, -1, KERNEL),
        ),
        "erode, 21x21": (
            partial(vm.erode, radius=10),
            lambda nd, a: nd.minimum_filter(a, 21, mode="nearest"),
            lambda a: cv2.erode(a, np.ones((21, 21), np.uint8)),
        ),
        "warp, linear, by 30°": (
            partial(vm.warp, matrix=turn, clamp=True),
            lambda nd, a: nd.affine_transform(a, np.asarray(swapped, like=a), order=1, mode="nearest"),
            lambda a: cv2.warpAffine(
                a, turn, a.shape, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=cv2.BORDER_REPLICATE
            ),
        ),
        "resize by 1.5": (
            partial(vm.resize, shape=larger),
            lambda nd, a: nd.zoom(a, 1.5, order=1, mode="nearest", grid_mode=True),
            lambda a: cv2.resize(a, larger),
        ),
        "bin by 2": (
            vm.bin,
            lambda _, a: a.reshape(side // 2, 2, -1, 2).mean((1, 3)),
            lambda a: cv2.resize(a, (side // 2, side // 2), interpolation=cv2.INTER_AREA),
        ),
    }


def pixel_jobs(place: Place) -> Iterator[Job]:
    device, cupy, side = place.device, place.cupy, 4096 if place.on_card else 2048
    pixels = (16 * micrograph(side)).astype(np.uint16)
    image = place.put(pixels)
    cupyx = importlib.import_module("cupyx.scipy.ndimage") if cupy else None
    for name, (ours, formula, opencv) in formulas(side).items():
        peers = {} if place.on_card else {"OpenCV": partial(opencv, pixels)}
        if cupyx:
            peers = {"CuPy": partial(formula, cupyx, image)}
        check = partial(close, want=formula(ndimage, pixels.astype(float)), tolerance=0.51)
        yield Job(f"{name}, {side}² uint16", partial(ours, image, device=device), check, peers)

    yield Job(
        f"percentiles, {side}² uint16",
        partial(vm.statistics, image, percentiles=(1, 99), device=device),
        lambda found: close(found.percentiles, np.percentile(pixels, (1, 99)), 1e-9),
        {"CuPy": partial(cupy.percentile, image, (1, 99))}
        if cupy
        else {"NumPy": partial(np.percentile, pixels, (1, 99))},
    )

    colour = np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8)
    rgb, want = place.put(colour), ndimage.gaussian_filter(colour[:300].astype(float), (2, 2, 0), mode="nearest")
    peers = {} if place.on_card else {"OpenCV": partial(cv2.GaussianBlur, colour, (17, 17), 2)}
    yield Job(
        f"gaussian, sigma 2, {side}² RGB8",
        partial(vm.gaussian, rgb, sigma=2, color=True, device=device),
        lambda got: close(got[:200], want[:200], 0.501),
        {"CuPy": partial(cupyx.gaussian_filter, rgb, (2, 2, 0), mode="nearest")} if cupyx else peers,
    )

    unit = colour / np.float32(255)
    floats = place.put(unit)
    for space, convert, reference, code in (
        ("HSV", vm.rgb_to_hsv, color.rgb2hsv, cv2.COLOR_RGB2HSV),
        ("Lab", vm.rgb_to_lab, color.rgb2lab, cv2.COLOR_RGB2Lab),
    ):
        yield Job(
            f"RGB to {space}, {side}² float32",
            partial(convert, floats, device=device),
            partial(close, want=reference(unit.astype(float)), tolerance=1e-3),
            {} if place.on_card else {"OpenCV": partial(cv2.cvtColor, unit, code)},
        )
