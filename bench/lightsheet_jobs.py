"""Deskewing and deconvolution. On a GPU the data is on the card unless a job's name says host."""

import importlib
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from job import Call, Job, Place, close
from peers import clesperanto_deskew
from scipy import ndimage
from skimage import restoration

import voxelmill as vm

SHEET: dict[str, Any] = {"angle_deg": 31.8, "pixel_size_um": 0.104, "step_um": 0.4}
SINE, COSINE, STEP = np.sin(np.radians(31.8)), np.cos(np.radians(31.8)), 0.4 / 0.104


def exact_deskew(plane: Any, shape: tuple[int, ...], rotate: bool) -> Any:
    """For one index along the axis that is not skewed."""
    z, u = np.indices(shape)
    if not rotate:
        return ndimage.map_coordinates(plane.astype(float), [z, u - z * STEP * COSINE], order=1, mode="grid-constant")
    between, total = (u - z[::-1] * COSINE / SINE) / STEP, 0
    for k in (np.floor(between), np.floor(between) + 1):
        foot = (u - k * STEP) * COSINE + z[::-1] * SINE
        value = ndimage.map_coordinates(plane.astype(float), [k, foot], order=1, mode="nearest")
        total = total + (1 - abs(between - k)) * value * ((k >= 0) & (k < len(plane)))
    return total


def check_deskew(raw: Any, skew: str, rotate: bool, got: Any) -> None:
    line = np.s_[:, 77] if skew == "x" else np.s_[:, :, 77]
    found, exact = got[line], exact_deskew(raw[line], got[line].shape, rotate)
    # Values under 8 are rounded up or down by chance, which keeps sparse counts' brightness.
    close(found[exact >= 8], exact[exact >= 8], 0.51)
    close(found, exact, 1)


def plain_richardson_lucy(xp: Any, data: Any, psf: Any, iterations: int) -> Any:
    """With no padding, which is the least work that a loop over FFTs can do."""
    placed = xp.zeros(data.shape, xp.float32)
    placed[tuple(map(slice, psf.shape))] = xp.asarray(psf)
    transfer = xp.fft.rfftn(xp.roll(placed, [-(length // 2) for length in psf.shape], (0, 1, 2)))
    conjugate, estimate = transfer.conj(), xp.ones_like(data)
    for _ in range(iterations):
        spectrum = xp.fft.rfftn(estimate)
        spectrum *= transfer
        spectrum = xp.fft.rfftn(data / xp.fft.irfftn(spectrum))
        spectrum *= conjugate
        estimate *= xp.fft.irfftn(spectrum)
    return estimate


def lightsheet_jobs(place: Place) -> Iterator[Job]:
    device, on_card, cupy, rng = place.device, place.on_card, place.cupy, np.random.default_rng(0)
    pixels = rng.integers(0, 4000, (500, 512, 2048) if on_card else (60, 128, 512), np.uint16)
    size = "{}x{}x{} uint16".format(*pixels.shape)
    for skew in "xy":
        scanned = pixels if skew == "x" else pixels.reshape(len(pixels), *pixels.shape[:0:-1])
        raw = place.put(scanned)
        for rotate in (False, True):
            ours = partial(vm.deskew, raw, skew=skew, rotate=rotate, device=device, **SHEET)
            peers: dict[str, Call] = {}
            if skew == "x" and not rotate and (cupy or not on_card):
                library = importlib.import_module("cupyx.scipy.ndimage") if cupy else ndimage
                shear = (cupy or np).array([[1, 0, 0], [0, 1, 0], [-STEP * COSINE, 0, 1]])
                peers["CuPy" if cupy else "SciPy"] = partial(
                    library.affine_transform, raw if cupy else pixels, shear, output_shape=ours().shape, order=1
                )
            if skew == "y" and rotate and place.device != "cpu":
                peers = clesperanto_deskew(scanned, **SHEET)
            name = f"deskew along {skew}, {'rotated' if rotate else 'unrotated'}, {size}"
            yield Job(name, ours, partial(check_deskew, scanned, skew, rotate), peers)
    if on_card:
        ours = partial(
            vm.deskew, pixels, skew="x", rotate=False, out=np.ones((500, 512, 3680), np.uint16), device=device, **SHEET
        )
        yield Job(f"deskew along x, unrotated, {size}, host", ours, partial(check_deskew, pixels, "x", False))

    z, y, x = np.ogrid[-16:17, -12:13, -12:13]
    psf = np.exp(-0.5 * ((z / 4) ** 2 + (y / 2) ** 2 + (x / 2) ** 2)).astype(np.float32)
    psf /= psf.sum()
    volume = 1 + 100 * rng.random((256, 512, 512), np.float32)
    data = place.put(volume)
    want = plain_richardson_lucy(np, volume[:160, :96, :96], psf, 10)[70:90, 40:56, 40:56]
    peers = {"scikit-image": partial(restoration.richardson_lucy, volume, psf, 10, clip=False)}
    if on_card:
        peers = {"CuPy": partial(plain_richardson_lucy, cupy, data, psf, 10)} if cupy else {}
    ours = partial(vm.deconvolve, data, psf, iterations=10, background=0, device=device)
    yield Job(
        "deconvolve 256x512x512, PSF 33x25x25, 10 iterations",
        ours,
        lambda got: close(got[70:90, 40:56, 40:56], want, 0.02),
        peers,
    )
