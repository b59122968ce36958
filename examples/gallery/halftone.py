"""A picture is loaded, resized and blended with another, then screened for print in four inks and in one."""

import tempfile
from pathlib import Path

import numpy as np
from common import Array, fruit, main

import voxelmill as vm

SOURCE = """
// How much of a point the dots of one ink cover, on a screen turned by `angle` and moved by (ox, oy).
VM_FUNCTION float cover(float ink, float u, float v, float density, float angle, float ox, float oy) {
  const float px = density * (cos(angle) * (u + ox) - sin(angle) * (v + oy));
  const float py = density * (sin(angle) * (u + ox) + cos(angle) * (v + oy));
  const float d = hypot(0.7f - 1.5f * (px - floor(px)), 0.7f - 1.5f * (py - floor(py)));
  const float outer = vm_clampf(sqrt(ink) / 1.03f + 0.02f, 0, 1), inner = vm_clampf(sqrt(ink) / 1.03f - 0.02f, 0, 1);
  const float t = vm_clampf((outer - d) / (outer - inner), 0, 1);
  return 1 - 0.95f * t * t * (3 - 2 * t);
}

VM_FUNCTION float tone(float value) { return vm_clampf(sqrt(value) - 0.1f, 0, 0.9f) / 0.9f; }

VM_KERNEL void screen(VM_TEXTURE_2D(image), VM_SURFACE_2D(out), float density, int quality, int mono) {
  const int x = vm_global_x(), y = vm_global_y();
  const float width = vm_size(out).x, height = vm_size(out).y;
  float4 sum = vm_float4(0, 0, 0, 0);
  for (int i = 0; i < quality * quality; ++i) {
    const float px = x + (float)(i % quality) / quality, v = (y + (float)(i / quality) / quality) / height;
    const float4 seen = vm_sample2(image, px / width, v);
    const float grey = 0.21f * seen.x + 0.72f * seen.y + 0.07f * seen.z, u = px / height;
    const float r = tone((mono ? grey : seen.x) * seen.w), g = tone((mono ? grey : seen.y) * seen.w);
    const float b = tone((mono ? grey : seen.z) * seen.w), most = fmax(r, fmax(g, b)), scale = most > 0 ? 1 / most : 0;
    sum += cover(1 - most, u, v, density, 1.178f, 0, 0) *
           vm_float4(cover((most - r) * scale, u, v, density, 0.785f, 0, 0.5f),
                     cover((most - g) * scale, u, v, density, 0.392f, 0.5f, 0),
                     cover((most - b) * scale, u, v, density, 1.57f, 0.5f, 0.5f), 0);
  }
  vm_write(out, x, y, 0, sum / (float)(quality * quality));
}"""


def halftone(rgb: Array, density: float = 200, quality: int = 2, mono: bool = False, device: str = "auto") -> Array:
    """`rgb` is bytes, with or without alpha. `density` is the number of dots along the height."""
    options = {"address": "repeat", "normalized_coordinates": True, "normalized_values": True}
    image = vm.Texture(rgb, color=True, device=device, **options)
    out = vm.Texture.zeros((*rgb.shape[:2], 3), order="rgb", device=device)
    vm.Kernel(SOURCE, device=device)(image, out, density, quality, mono, grid=rgb.shape[1::-1])
    return np.asarray(out.download())


def picture(device: str, size: int = 400) -> Array:
    with tempfile.TemporaryDirectory() as folder:
        vm.write(Path(folder, "fruit.png"), fruit(300), color=True)
        loaded = vm.resize(vm.read(Path(folder, "fruit.png")), (size, size), device=device)
    tint = np.broadcast_to(np.linspace([255, 200, 60], [40, 120, 255], size).astype(np.uint8), (size, size, 3))
    blended = vm.blend(loaded.data, tint, fraction=0.2, color=True, device=device)
    return np.hstack([blended / 255, *(halftone(blended, size / 7, 4, mono, device) for mono in (False, True))])


if __name__ == "__main__":
    main(picture)
