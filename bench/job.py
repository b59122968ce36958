"""What a benchmark job is, and how it is timed."""

import importlib
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from skimage import data, transform

import voxelmill as vm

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
    # Called before each timing, and not counted. A job that has it is timed one call at a time.
    tidy: Call | None = None


class Place:
    """The device under test. A GPU gets the same jobs through either backend, and only CUDA has peers on the card."""

    def __init__(self, device: str, folder: str | None = None) -> None:
        self.folder = folder
        shared = vm.Queue.shared(device)
        self.device, self.wait = shared.device, shared.synchronize
        self.info = next(info for info in vm.devices() if info.id == self.device)
        self.on_card = self.info.is_gpu
        self.cupy: Any = importlib.import_module("cupy") if self.device.startswith("cuda") else None
        if self.cupy:
            self.cupy.cuda.Device(int(self.device.partition(":")[2])).use()

    def put(self, array: Any) -> Any:
        if self.cupy:
            return self.cupy.asarray(np.ascontiguousarray(array))
        return np.ascontiguousarray(array) if self.device == "cpu" else vm.DeviceArray(array, self.device)


def host(array: Any) -> Any:
    return array.get() if hasattr(array, "get") else np.asarray(array)


def close(got: Any, want: Any, tolerance: float) -> None:
    np.testing.assert_allclose(host(got).astype(float), host(want), rtol=0, atol=tolerance)


def micrograph(size: int) -> Any:
    """A real stained section, tiled by mirroring and enlarged twice, as float32 from 0 to 255."""
    tile = data.immunohistochemistry().mean(-1)
    turned = transform.rotate(np.pad(tile, (0, max(size // 2 - len(tile), 0)), "reflect"), 17, mode="reflect", order=3)
    return transform.resize(turned[: size // 2, : size // 2], (size, size), order=3).clip(0, 255).astype(np.float32)


def median_ms(call: Call, wait: Call, tidy: Call | None = None) -> float:
    """After a warm-up, the median of five timings. Short calls are timed in batches, with one wait a batch."""

    def timed(batch: int) -> float:
        if tidy:
            tidy()
        start = time.perf_counter()
        for _ in range(batch):
            call()
        wait()
        return 1e3 * (time.perf_counter() - start) / batch

    timed(1)
    once = timed(1)
    return once if once > 1000 else float(np.median([timed(20 if once < 5 and not tidy else 1) for _ in range(5)]))
