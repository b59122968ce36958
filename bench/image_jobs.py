"""Filters, warps, SIFT and alignment. On a GPU the data is on the card unless a job's name says host."""

import importlib.util
from collections.abc import Iterator
from functools import partial
from typing import Any

import cv2
import npp
import numpy as np
from job import Call, Job, Place, close, host, micrograph
from peers import silx_align
from scipy import ndimage

import voxelmill as vm

MATRIX = np.array([[0.99, 0.05, 3.2], [-0.05, 0.99, 1.1], [0, 0, 1]])
CORNER = np.s_[:200, :300]


def exact_bilateral(image: Any, radius: int) -> Any:
    padded, total, weights = np.pad(image.astype(float), radius, "edge"), 0.0, 0.0
    for j, i in np.ndindex(2 * radius + 1, 2 * radius + 1):
        other = padded[j:, i:][CORNER]
        weight = np.exp(
            -((j - radius) ** 2 + (i - radius) ** 2) / (radius**2 / 2) - (other - image[CORNER]) ** 2 / 5000
        )
        total, weights = total + weight * other, weights + weight
    return total / weights


def in_corner(want: Any, tolerance: float) -> Any:
    return lambda got: close(got[CORNER], want[CORNER], tolerance)


def filter_jobs(place: Place) -> Iterator[Job]:
    device, on_card, cupy = place.device, place.on_card, place.cupy
    pixels = micrograph(4096 if on_card else 2048)
    image, part, side = place.put(pixels), pixels[:400, :400], len(pixels)
    cupyx: Any = importlib.import_module("cupyx.scipy.ndimage") if cupy else None

    colour = np.random.default_rng(0).integers(0, 256, (7600, 10700, 3) if on_card else (4000, 5000, 3), np.uint8)
    check = in_corner(colour[CORNER] @ [0.2126, 0.7152, 0.0722], 0.501)
    if on_card:
        rgb = place.put(colour)
        yield Job("gray, 7600x10700 RGB8", partial(vm.gray, rgb, device=device), check, npp.gray(rgb) if cupy else {})
    peers: dict[str, Call] = {"OpenCV": partial(cv2.cvtColor, colour, cv2.COLOR_RGB2GRAY)}
    yield Job("gray, {}x{} RGB8, host".format(*colour.shape), partial(vm.gray, colour, device=device), check, peers)

    for radius in (1, 3, 5, 10) if on_card else (5,):
        ours = partial(vm.bilateral, image, radius=radius, sigma_space=radius / 2, sigma_range=50, device=device)
        peers = {"OpenCV": partial(cv2.bilateralFilter, pixels, 2 * radius + 1, 50, radius / 2)}
        if on_card:
            peers = npp.bilateral(image, radius, radius / 2, 50) if cupy else {}
        yield Job(f"bilateral, {side}², radius {radius}", ours, in_corner(exact_bilateral(part, radius), 1e-3), peers)

    peers = {
        "OpenCV": partial(cv2.GaussianBlur, pixels, (17, 17), 2),
        "SciPy": partial(ndimage.gaussian_filter, pixels, 2),
    }
    if on_card:
        peers = npp.gaussian(image) | {"CuPy": partial(cupyx.gaussian_filter, image, 2, mode="nearest")} if cupy else {}
    check = in_corner(ndimage.gaussian_filter(part.astype(float), 2, mode="nearest"), 1e-3)
    yield Job(f"gaussian, {side}², sigma 2", partial(vm.gaussian, image, sigma=2, device=device), check, peers)

    for size in (3, 5):
        peers = {"OpenCV": partial(cv2.medianBlur, pixels, size)}
        if on_card:
            peers = {"CuPy": partial(cupyx.median_filter, image, size)} if cupy else {}
        check = in_corner(ndimage.median_filter(part, size, mode="nearest"), 0)
        yield Job(
            f"median, {side}², {size}x{size}", partial(vm.median, image, radius=size // 2, device=device), check, peers
        )

    # Keys's kernel is held against the spline, which it follows closely on an image this smooth.
    for kind, order, flag, tolerance in (("linear", 1, cv2.INTER_LINEAR, 1e-3), ("cubic", 3, cv2.INTER_CUBIC, 2)):
        want = ndimage.affine_transform(part.astype(float), MATRIX[[1, 0]][:, [1, 0, 2]], order=order)[40:300, 40:300]
        peers = {"OpenCV": partial(cv2.warpAffine, pixels, MATRIX[:2], image.shape, flags=flag | cv2.WARP_INVERSE_MAP)}
        if on_card:
            peers = npp.warp(image, MATRIX, kind) if cupy else {}
        yield Job(
            f"warp, {side}², {kind}",
            partial(vm.warp, image, MATRIX, interpolation=kind, device=device),
            lambda got, want=want, tolerance=tolerance: close(got[40:300, 40:300], want, tolerance),
            peers,
        )


def feature_jobs(place: Place) -> Iterator[Job]:
    device, on_card, rng = place.device, place.on_card, np.random.default_rng(0)
    # Noise tells the mirrored copies of the micrograph apart.
    pixels = micrograph(2048 if on_card else 1024)
    pixels = (pixels + 80 * ndimage.gaussian_filter(rng.normal(size=pixels.shape), 2)).clip(0, 255).astype(np.uint8)
    detect = partial(vm.sift, upsample=not on_card, max_keypoints=16000 if on_card else None, device=device)
    frame = place.put(pixels)
    turned = detect(place.put(np.rot90(pixels)))

    def check_pairs(first: Any, pairs: Any) -> None:
        left, right = host(pairs).T
        error = host(first["y"])[left] - host(turned["x"])[right]
        close(len(left) / len(first), 1, 0.3)
        close((np.abs(error) < 1).mean(), 1, 0.02)

    keypoints = detect(frame)
    yield Job(
        f"SIFT, {len(pixels)}², {'no ' * on_card}upsampling, {len(keypoints)} keypoints",
        partial(detect, frame),
        lambda found: check_pairs(found, vm.match(found, turned, device=device)),
        {} if on_card else {"OpenCV": partial(cv2.SIFT_create().detectAndCompute, pixels, None)},
    )
    descriptors = [host(k["desc"]).astype(np.float32) for k in (keypoints, turned)]
    yield Job(
        f"match, {len(keypoints)} x {len(turned)}",
        partial(vm.match, keypoints, turned, device=device),
        partial(check_pairs, keypoints),
        {"OpenCV": partial(cv2.BFMatcher().knnMatch, *descriptors, 2)},
    )

    shifts = [(i % 9, i % 7) for i in range(64 if on_card else 8)]
    stack = np.array([np.roll(10 * pixels.astype(np.uint16), shift, (0, 1)) for shift in shifts])
    stack += rng.integers(0, 120, stack.shape, np.uint16)
    yield Job(
        f"align, affine, a {len(pixels)}² uint16 frame of a host stack",
        partial(vm.align, stack, model="affine", device=device),
        lambda result: close([r.matrix[1::-1, 2] for r in result[1]], shifts, 0.05),
        silx_align(stack),
        len(stack),
    )
