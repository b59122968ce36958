"""Voronoi cells under the L1, L2 and L∞ distances, each shaded away from its site in Lab, which keeps its hue."""

import numpy as np
from common import Array, main

import voxelmill as vm

SOURCE = """
// Whole numbers, so that ties are exact and go to the first site. The L2 distance is squared.
VM_KERNEL void nearest(VM_GLOBAL const int2* sites, int count, VM_GLOBAL int2* out, int width, int height) {
  const int x = vm_global_x(), y = vm_global_y();
  if (x >= width || y >= height) return;
  int2 best = vm_int2(0, 2147483647);
  for (int k = 0; k < count; ++k) {
    const int dx = abs(x - sites[k].x), dy = abs(y - sites[k].y), distance = DISTANCE;
    if (distance < best.y) best = vm_int2(k, distance);
  }
  out[y * width + x] = best;
}"""
DISTANCES = {"L1": "dx + dy", "L2": "dx * dx + dy * dy", "Linf": "max(dx, dy)"}


def cells(sites: Array, size: int, metric: str = "L2", device: str = "auto") -> tuple[Array, Array]:
    """For each pixel, the nearest of the (x, y) sites and its distance."""
    out = np.zeros((size, size, 2), np.int32)
    kernel = vm.Kernel(SOURCE, defines={"DISTANCE": DISTANCES[metric]}, device=device)
    kernel(sites.astype(np.int32), len(sites), out, size, size, grid=(size, size))
    return out[..., 0], out[..., 1] ** (0.5 if metric == "L2" else 1)


def picture(device: str, size: int = 400) -> Array:
    rng = np.random.default_rng(3)
    sites, colours = rng.integers(0, size, (40, 2)), rng.integers(70, 256, (40, 3), np.uint8)
    panels = []
    for metric in DISTANCES:
        owner, distance = cells(sites, size, metric, device)
        lab = vm.rgb_to_lab(colours[owner], device=device)
        lab[..., 0] *= np.where(distance < size / 150, 0.1, 1 - 1.6 * distance / size)
        panels.append(vm.lab_to_rgb(lab, device=device))
    return np.hstack(panels)


if __name__ == "__main__":
    main(picture)
