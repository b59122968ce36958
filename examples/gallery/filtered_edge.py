"""An edge through a disc filter of four radii, enlarged. A viewer would pass the surface to OpenGLTexture.write."""

import numpy as np
from common import Array, main

import voxelmill as vm

SOURCE = """
// The share of a disc around each pixel that lies on one side of a line, once the picture is turned about its centre.
VM_KERNEL void edge(VM_SURFACE_2D(out), float2 through, float angle, float radius, float turn, float noise) {
  const int x = vm_global_x(), y = vm_global_y();
  const float cx = vm_size(out).x / 2.0f, cy = vm_size(out).y / 2.0f;
  const float px = cx + cos(turn) * (x - cx) - sin(turn) * (y - cy);
  const float py = cy + sin(turn) * (x - cx) + cos(turn) * (y - cy);
  const float distance = cos(angle) * (through.y - py) - sin(angle) * (through.x - px);
  const float s = radius > 0 ? vm_clampf(distance / radius, -1, 1) : distance > 0 ? 1 : -1;
  float grey = 0.5f + (asin(s) + s * sqrt(1 - s * s)) / VM_PI;
  u32 hash = (x * 73856093u ^ y * 19349663u) * 2654435761u;
  if (fabs(s) < 1) grey += noise * ((hash >> 8) / 16777216.0f - 0.5f);
  vm_write(out, x, y, 0, vm_float4(grey, grey, grey, 1));
}"""


def edge(
    size: int, angle_deg: float, radius: float, turn_deg: float = 0, noise: float = 0, device: str = "auto"
) -> vm.Texture:
    out = vm.Texture.zeros((size, size, 4), np.uint8, order="rgba", normalized_values=True, device=device)
    line = (size / 2, size / 2), np.radians(angle_deg), radius
    vm.Kernel(SOURCE, device=device)(out, *line, np.radians(turn_deg), noise, grid=(size, size))
    return out


def picture(device: str, size: int = 256) -> Array:
    settings = [(0, 0), (0.7, 0), (3, 0), (8, 0.3)]
    panels = [edge(32, 10, radius, 25, noise, device).download()[..., :3] for radius, noise in settings]
    return np.hstack(panels).repeat(size // 32, axis=0).repeat(size // 32, axis=1)


if __name__ == "__main__":
    main(picture)
