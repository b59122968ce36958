"""Long movies of small frames, and deformation."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from job import Job, Place, close, host, micrograph
from peers import suite2p_align
from scipy import ndimage

import voxelmill as vm


def movie_jobs(place: Place) -> Iterator[Job]:
    rng, scene = np.random.default_rng(0), micrograph(1024) / 6
    corners = rng.integers(40, 56, (100, 2))
    frames = np.uint16([rng.poisson(scene[y : y + 512, x : x + 512]) for y, x in corners])
    movie = np.tile(frames, (20 if place.on_card else 1, 1, 1))

    def check(result: Any) -> None:
        moved = [result[1][index].displacement().mean((1, 2)) for index in range(0, 100, 9)]
        close(moved, corners[0] - corners[::9], 0.3)

    for model in ("auto", "elastic"):
        yield Job(
            f"align, {model}, a dim 512² frame of {len(movie):,}, host",
            partial(vm.align, movie, model=model, device=place.device),
            check,
            suite2p_align(place, movie, model == "elastic"),
            len(movie),
        )


def volume_jobs(place: Place) -> Iterator[Job]:
    shape = (256, 512, 512) if place.on_card else (64, 128, 128)
    volume = ndimage.gaussian_filter(np.random.default_rng(0).random(shape, np.float32), 2)
    z, y, x = np.indices(shape, np.float32)
    bends = np.stack([2 * np.sin(x / 80), 3 * np.sin(z / 60 + x / 90), 3 * np.cos(y / 70)])
    bent = ndimage.map_coordinates(volume, np.stack([z, y, x]) + bends, order=1, mode="nearest")
    inner = np.s_[:, 12:-12:4, 12:-12:4, 12:-12:4]
    yield Job(
        "elastic registration of {}x{}x{}".format(*shape),
        partial(vm.register, place.put(bent), place.put(volume), model="elastic", volume=True, device=place.device),
        lambda found: close(np.abs(host(found.displacement())[inner] - bends[inner]).mean(), 0, 0.1),
    )


def mosaic_jobs(place: Place) -> Iterator[Job]:
    rng, side, across = np.random.default_rng(0), *((2048, 6) if place.on_card else (512, 4))
    step = side * 9 // 10
    scene = ndimage.gaussian_filter(rng.random((across * step + side,) * 2, np.float32), 2)
    planned = step * np.indices((across, across)).reshape(2, -1).T + 10
    true = planned + rng.integers(-8, 9, planned.shape)
    tiles = np.uint16([rng.poisson(4000 * scene[y : y + side, x : x + side]) for y, x in true])
    yield Job(
        f"stitch {len(tiles)} tiles of {side}², host",
        partial(vm.stitch, tiles, positions_px=planned, device=place.device),
        lambda result: close(result[1].positions_px - result[1].positions_px[0], true - true[0], 0.2),
    )


def motion_jobs(place: Place) -> Iterator[Job]:
    for jobs in (movie_jobs, volume_jobs, mosaic_jobs):
        yield from jobs(place)
