"""Translucent circles, painted in order. NumPy records reach the kernel as structs."""

import numpy as np
from common import Array, main

import voxelmill as vm

CIRCLE = np.dtype([("x", "i4"), ("y", "i4"), ("radius", "i4"), ("rgba", "u1", 4)])
SOURCE = """
typedef struct { int x, y, radius; u8 rgba[4]; } Circle;

VM_KERNEL void paint(VM_GLOBAL const Circle* circles, int count, VM_SURFACE_2D(canvas)) {
  const int x = vm_global_x(), y = vm_global_y();
  int rgb[3] = {128, 128, 128};
  for (int k = 0; k < count; ++k) {
    const Circle c = circles[k];
    if ((x - c.x) * (x - c.x) + (y - c.y) * (y - c.y) >= c.radius * c.radius) continue;
    for (int i = 0; i < 3; ++i) rgb[i] = ((255 - c.rgba[3]) * rgb[i] + c.rgba[3] * c.rgba[i]) / 255;
  }
  vm_write_int(canvas, x, y, 0, vm_int4(rgb[0], rgb[1], rgb[2], 255));
}"""


def paint(circles: Array, width: int, height: int, device: str = "auto") -> Array:
    canvas = vm.Texture.zeros((height, width, 3), np.uint8, order="rgb", device=device)
    vm.Kernel(SOURCE, device=device)(circles.view(np.uint8), len(circles), canvas, grid=(width, height))
    return np.asarray(canvas.download())


def picture(device: str, size: int = 400) -> Array:
    rng, circles = np.random.default_rng(1), np.zeros(400, CIRCLE)
    circles["x"], circles["y"] = rng.integers(0, 2 * size, 400), rng.integers(0, size, 400)
    circles["radius"], circles["rgba"] = np.geomspace(size / 4, size / 80, 400), rng.integers(30, 256, (400, 4))
    return paint(circles, 2 * size, size, device)


if __name__ == "__main__":
    main(picture)
