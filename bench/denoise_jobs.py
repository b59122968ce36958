"""Denoising with no parameters, so the time to measure the noise is counted."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from job import Job, Place, host, micrograph
from peers import bm3d_denoise

import voxelmill as vm


def gains_8_db(clean: Any, result: Any) -> None:
    """Counts have their mean as their variance."""
    frame = host(result.data if isinstance(result, vm.Image) else result).reshape(-1, *clean.shape)[0]
    gain = 10 * np.log10(clean.mean() / np.mean((frame - clean) ** 2))
    assert gain > 8, f"it gains {gain:.1f} dB"


def denoise_jobs(place: Place) -> Iterator[Job]:
    rng, side = np.random.default_rng(0), 2048 if place.on_card else 512
    clean = micrograph(side) / 6
    counts = rng.poisson(clean).astype(np.uint16)
    ours = partial(vm.denoise, place.put(counts), device=place.device)
    yield Job(f"denoise {side}²", ours, partial(gains_8_db, clean), {} if place.on_card else bm3d_denoise(counts))

    side = 512 if place.on_card else 128
    clean = micrograph(side) / 6
    stack = place.put(rng.poisson(clean, (side, side, side)).astype(np.uint16))
    for axes, name in (("TYX", f"a movie of {side} frames of {side}²"), ("ZYX", f"a volume of {side}³")):
        ours = partial(vm.denoise, vm.Image(stack, axes), device=place.device)
        yield Job(f"denoise {name}", ours, partial(gains_8_db, clean))
