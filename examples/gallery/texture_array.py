"""A floor whose tiles take their pictures from one layered texture, made of images of different sizes."""

import numpy as np
from common import Array, fruit, main

import voxelmill as vm

SOURCE = """
VM_KERNEL void tiles(VM_TEXTURE_LAYERED(pictures), VM_SURFACE_2D(out), float tilt, int samples) {
  const int x = vm_global_x(), y = vm_global_y(), layers = vm_size(pictures).z;
  float4 sum = vm_float4(0, 0, 0, 0);
  for (int i = 0; i < samples * samples; ++i) {
    const float across = (x + (i % samples + 0.5f) / samples - vm_size(out).x / 2) / vm_size(out).y;
    const float down = (y + (i / samples + 0.5f) / samples) / vm_size(out).y, depth = 1 / (1 - tilt + tilt * down);
    // Each tile shows its picture twice along both sides, so the coordinates have to repeat.
    const float u = 2 * across * depth, v = 2 * (down - 1) * depth;
    const int layer = ((int)floor(u) + 2 * (int)floor(v)) % layers;
    sum += vm_sample_layer(pictures, 2 * u, 2 * v, layer < 0 ? layer + layers : layer);
  }
  vm_write(out, x, y, 0, sum / (float)(samples * samples));
}"""


def floor(layers: list[Array], size: int, tilt: float = 0.7, samples: int = 3, device: str = "auto") -> Array:
    options = {"address": "repeat", "normalized_coordinates": True, "normalized_values": True}
    pictures = vm.Texture(layers, kind="layered", color=True, device=device, **options)
    out = vm.Texture.zeros((size, 2 * size, 3), order="rgb", device=device)
    vm.Kernel(SOURCE, device=device)(pictures, out, tilt, samples, grid=(2 * size, size))
    return np.asarray(out.download())


def picture(device: str, size: int = 400) -> Array:
    y, x = np.indices((32, 48))[..., None]
    bricks = np.where((y % 16 < 2) | ((x + 12 * (y // 16)) % 24 < 2), [225, 220, 205], [165, 65, 45])
    blobs = np.random.default_rng(0).integers(0, 120, (5, 3, 3)) + np.array([20, 90, 130])
    return floor([fruit(128), bricks.astype(np.uint8), blobs.astype(np.uint8)], size, device=device)


if __name__ == "__main__":
    main(picture)
