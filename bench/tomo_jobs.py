"""Tomography. Results are checked on a disc of value 1, whose projections are known."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from job import Job, Place, close, host
from peers import astra_cone
from skimage.transform import iradon

import voxelmill as vm

FAN: dict[str, Any] = {"source_axis": 1000, "axis_detector": 500, "bin_size": 1.5}


def chords(distances: Any, radius: float) -> Any:
    return 2 * np.sqrt(np.maximum(radius**2 - distances**2, 0)).astype(np.float32)


def centred(count: int) -> Any:
    return np.arange(count) - (count - 1) / 2


def middle_is_one(tolerance: float) -> Any:
    def check(result: Any) -> None:
        middle = tuple(slice(max(length // 2 - 8, 0), length // 2 + 8) for length in result.shape)
        close(host(result[middle]).mean(), 1, tolerance)

    return check


def tomo_jobs(place: Place) -> Iterator[Job]:
    device = place.device
    if not place.on_card:
        angles, sinogram = np.arange(360) / 2, np.tile(chords(centred(512), 200), (360, 1))
        ours = partial(vm.fbp, sinogram, vm.ParallelBeam(angles, 512), size=512, device=device)
        yield Job(
            "FBP, parallel, 512², 360 views",
            ours,
            middle_is_one(0.01),
            {"scikit-image": partial(iradon, sinogram.T, angles)},
        )
        return

    def from_axis(offsets: Any) -> Any:
        return 1000 * 1.5 * offsets / np.hypot(1500, 1.5 * offsets)

    turn, sinogram = np.arange(720) / 2, np.tile(chords(from_axis(centred(768)), 200), (720, 1))
    fan = {"geometry": vm.FanBeam(turn, 768, **FAN), "size": 512, "device": device}
    yield Job(
        "SART, fan, 512², 720 x 768, one sweep, host", partial(vm.sart, sinogram, sweeps=1, **fan), middle_is_one(0.05)
    )
    yield Job(
        "SIRT, the same, 20 iterations, host", partial(vm.sirt, sinogram, iterations=20, **fan), middle_is_one(0.1)
    )

    parallel, profile = vm.ParallelBeam(np.arange(1800) / 10, 2048), chords(centred(2048), 900)
    scan = place.put(np.tile(profile, (1800, 64, 1)))
    yield Job(
        "FBP, parallel, 2048², 1,800 views, a slice of 64",
        partial(vm.fbp, scan, parallel, size=2048, device=device),
        middle_is_one(0.01),
        count=64,
    )
    yield Job(
        "gridding, the same",
        partial(vm.gridrec, scan, parallel, size=2048, device=device),
        middle_is_one(0.01),
        count=64,
    )
    discs = place.put(np.tile(np.float32(np.hypot(*np.meshgrid(centred(2048), centred(2048))) < 900), (64, 1, 1)))
    yield Job(
        "projection, the same",
        partial(vm.project, discs, parallel, device=device),
        lambda result: close(host(result[::97, 5, 200:-200]) - profile[200:-200], 0, 4),
        count=64,
    )
    ball = place.put(np.tile(chords(from_axis(np.hypot(*np.meshgrid(centred(768), centred(512)))), 200), (720, 1, 1)))
    cone = vm.ConeBeam(turn, 512, 768, **FAN)
    ours = partial(vm.fbp, ball, cone, size=(512, 512, 512), device=device)
    yield Job("FDK, 512³, 720 views of 512x768", ours, middle_is_one(0.01))

    z, y, x = np.ix_(*[centred(512)] * 3)
    sphere = place.put(np.float32(z * z + y * y + x * x < 200**2))
    forward, backward = astra_cone(place, cone, sphere, ball)
    ours = partial(vm.project, sphere, cone, device=device)
    middle = np.s_[::97, 200:300, 300:460]
    yield Job(
        "cone projection, the same", ours, lambda result: close(host(result)[middle], host(ball)[middle], 4), forward
    )
    product = np.sum(host(ours()) * host(ball), dtype=float)
    yield Job(
        "its exact transpose",
        partial(vm.backproject, ball, cone, size=(512, 512, 512), device=device),
        lambda result: close(np.sum(host(result) * host(sphere), dtype=float) / product, 1, 1e-4),
        backward,
    )
