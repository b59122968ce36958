"""Mandelbrot and Julia sets in float32 and float64: one kernel, compiled for each type."""

import numpy as np
from common import Array, main

import voxelmill as vm

SOURCE = """
// The step at which z escapes, or -1, and |z|² then.
VM_KERNEL void escape(VM_GLOBAL float2* out, int width, int height, REAL left, REAL top, REAL pixel, REAL limit,
                      int julia, REAL fixed_x, REAL fixed_y) {
  const int i = vm_global_x(), j = vm_global_y();
  if (i >= width || j >= height) return;
  const REAL px = left + i * pixel, py = top - j * pixel, cx = julia ? fixed_x : px, cy = julia ? fixed_y : py;
  REAL x = julia ? px : 0, y = julia ? py : 0;
  int n = 0;
  for (; n < 1024; ++n) {
    const REAL next = x * x - y * y + cx;
    y = 2 * x * y + cy, x = next;
    if (x * x + y * y > limit) break;
  }
  out[j * width + i] = vm_float2(n < 1024 ? n : -1, x * x + y * y);
}"""


def escape(
    dtype: type, size: int, centre: complex, span: float, limit: float, julia: complex | None, device: str
) -> Array:
    out, fixed = np.zeros((size, size, 2), np.float32), julia or 0j
    view = centre.real - span / 2, centre.imag + span / 2, span / size
    kernel = vm.Kernel(SOURCE, defines={"REAL": dtype}, device=device)
    kernel(out, size, size, *view, limit, julia is not None, fixed.real, fixed.imag, grid=(size, size))
    return np.moveaxis(out, 2, 0).astype(float)


def smooth(
    size: int, centre: complex = 0j, zoom: float = 1, julia: complex | None = None, device: str = "auto"
) -> Array:
    """In float64, coloured by a fractional count of steps."""
    steps, squared = escape(np.float64, size, centre, 4 / zoom, 1024, julia, device)
    count = np.where(steps < 0, 0, steps + 4 - np.log2(np.log2(np.maximum(squared, 2)))).clip(0)[..., None]
    wave = 1 - np.abs(2 * (np.log2(4 * count + 1) / 2 % 1) - 1)
    colour = 128 + 128 * np.cos(3 + 2 * np.pi * wave + [0, 0.6, 1])
    return np.where(count > 0, colour.clip(0, 255), 0).astype(np.uint8)


def banded(size: int, centre: complex = -0.5, span: float = 3.2, device: str = "auto") -> Array:
    """In float32, coloured by whole steps, with the imaginary axis downward."""
    steps, _ = escape(np.float32, size, centre.conjugate(), span, 16, None, device)
    x = np.where(steps < 0, 0, 1 - steps / 1024)
    colour = np.stack(
        [np.where(x < 0.5, np.cos(np.pi * x), 1), np.sin(np.pi * x), np.where(x < 0.5, 1, -np.cos(np.pi * x))], 2
    )
    return np.asarray(np.trunc(255 * (1 - np.abs(2 * x - 1)))[..., None] * colour, np.uint8)


def picture(device: str, size: int = 400) -> Array:
    return np.hstack(
        [
            banded(size, -0.7463 + 0.1102j, 0.012, device),
            smooth(size, -0.6 + 0j, 1.4, device=device),
            smooth(size, -1.7687788330 - 0.0017389960j, 4e6, device=device),
            smooth(size, zoom=1.25, julia=-0.8 + 0.156j, device=device),
        ]
    )


if __name__ == "__main__":
    main(picture)
