"""What a benchmark job is, and how it is timed."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from skimage import data, transform

Call = Callable[[], Any]


@dataclass
class Job:
    name: str
    ours: Call
    # Raises unless the result of `ours` is right.
    check: Callable[[Any], None]
    peers: dict[str, Call] = field(default_factory=dict)
    # Times are divided by this: frames or slices in one call.
    count: int = 1


def host(array: Any) -> Any:
    return array.get() if hasattr(array, "get") else np.asarray(array)


def close(got: Any, want: Any, tolerance: float) -> None:
    np.testing.assert_allclose(host(got).astype(float), host(want), rtol=0, atol=tolerance)


def micrograph(size: int) -> Any:
    """A real stained section, tiled by mirroring and enlarged twice, as float32 from 0 to 255."""
    tile = data.immunohistochemistry().mean(-1)
    turned = transform.rotate(np.pad(tile, (0, max(size // 2 - len(tile), 0)), "reflect"), 17, mode="reflect", order=3)
    return transform.resize(turned[: size // 2, : size // 2], (size, size), order=3).clip(0, 255).astype(np.float32)


def median_ms(call: Call, wait: Call) -> float:
    """After a warm-up, the median of five timings. Short calls are timed in batches, with one wait a batch."""

    def timed(batch: int) -> float:
        start = time.perf_counter()
        for _ in range(batch):
            call()
        wait()
        return 1e3 * (time.perf_counter() - start) / batch

    timed(1)
    once = timed(1)
    return once if once > 1000 else float(np.median([timed(20 if once < 5 else 1) for _ in range(5)]))
