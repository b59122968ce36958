"""The bilateral filter at radii 1 to 10: each result, under a bar for its time. The times are also printed."""

import time

import numpy as np
from common import Array, fruit, main

import voxelmill as vm

RADII = range(1, 11)
# Five rows of three dots for each letter, as octal digits.
DOTS = "75557 26227 71747 71717 55711 74717 74757 71111 75757 75717 00002 05755 03616 00000"
GLYPHS = dict(zip("0123456789.ms ", DOTS.split(), strict=True))


def sweep(image: Array, device: str = "auto") -> tuple[list[Array], list[float]]:
    """The results, and the median milliseconds of a call with its data on the device."""
    source = vm.DeviceArray(image, vm.auto_device()[0] if device == "auto" else device)
    queue, results, times = vm.Queue.shared(source.device), [], []
    for radius in RADII:
        seconds = []
        for _ in range(4):
            start = time.perf_counter()
            result = vm.bilateral(
                source, radius=radius, sigma_space=max(1, radius / 2), sigma_range=50, device=source.device
            )
            queue.synchronize()
            seconds.append(time.perf_counter() - start)
        results.append(result.numpy())
        times.append(1e3 * float(np.median(seconds[1:])))
    return results, times


def label(canvas: Array, text: str, top: int, middle: int) -> None:
    dots = np.hstack([[[int(row) >> (2 - k) & 1 if k < 3 else 0 for k in range(4)] for row in GLYPHS[c]] for c in text])
    rows, columns = np.nonzero(dots.repeat(2, axis=0).repeat(2, axis=1))
    canvas[top + rows, middle - dots.shape[1] + columns] = 0


def picture(device: str, size: int = 1024) -> Array:
    noisy = vm.gray(fruit(size)) + np.random.default_rng(0).normal(0, 25, (size, size))
    results, times = sweep(noisy.astype(np.float32), device)
    canvas, patch = np.full((300, 96 * len(RADII), 3), 255, np.uint8), np.s_[size // 4 : size // 4 + 92]
    for left, radius, result, ms in zip(range(2, canvas.shape[1], 96), RADII, results, times, strict=True):
        print(f"radius {radius:2}: {ms:8.3f} ms")
        top = 180 - round(160 * ms / max(times))
        canvas[top:180, left + 16 : left + 76] = 50, 110, 180
        canvas[204:296, left : left + 92] = result[patch, size // 3 :][:, :92, None].clip(0, 255)
        label(canvas, f"{ms:.3g} ms" if ms < 1000 else f"{ms / 1000:.3g} s", top - 14, left + 46)
        label(canvas, str(radius), 187, left + 46)
    return canvas


if __name__ == "__main__":
    main(picture)
