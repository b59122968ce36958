"""A cubemap of the sky as ever rougher surfaces reflect it, by importance sampling of the GGX distribution."""

import numpy as np
from common import Array, for_display, main, sky

import voxelmill as vm

SOURCE = """
VM_FUNCTION float4 unit(float4 v) { return v / sqrt(v.x * v.x + v.y * v.y + v.z * v.z); }

VM_KERNEL void prefilter(VM_TEXTURE_CUBE(sky), VM_SURFACE_CUBE(out), float roughness, int samples) {
  const int x = vm_global_x(), y = vm_global_y(), face = vm_global_z();
  const float4 n = unit(vm_cube_direction((x + 0.5f) / vm_size(out).x, (y + 0.5f) / vm_size(out).y, face));
  const float4 t = unit(fabs(n.z) < 0.999f ? vm_float4(-n.y, n.x, 0, 0) : vm_float4(0, -n.z, n.y, 0));
  const float4 b = vm_float4(n.y * t.z - n.z * t.y, n.z * t.x - n.x * t.z, n.x * t.y - n.y * t.x, 0);
  const float alpha = roughness * roughness;
  float4 sum = vm_float4(0, 0, 0, 0);
  float total = 0;
  for (int i = 0; i < samples; ++i) {
    // A Hammersley point: i / samples, and the bits of i in reverse.
    float reversed = 0, bit = 0.5f;
    for (int rest = i; rest > 0; rest /= 2, bit /= 2) reversed += rest % 2 * bit;
    const float turn = 2 * VM_PI * i / samples, cos2 = (1 - reversed) / (1 + (alpha * alpha - 1) * reversed);
    const float4 halfway = sqrt(fmax(1 - cos2, 0.0f)) * (cos(turn) * t + sin(turn) * b) + sqrt(cos2) * n;
    const float4 light = 2 * sqrt(cos2) * halfway - n;
    const float weight = fmax(2 * cos2 - 1, 0.0f);
    sum += weight * vm_sample_cube(sky, light.x, light.y, light.z), total += weight;
  }
  vm_write(out, x, y, face, sum / total);
}"""


def directions(size: int) -> Array:
    """Towards each texel of the faces +x, -x, +y, -y, +z and -z."""
    t, s = (np.indices((size, size)) + 0.5) * 2 / size - 1
    one = np.ones_like(s)
    faces = [(one, -t, -s), (-one, -t, s), (s, one, t), (s, -one, -t), (s, -t, one), (-s, -t, -one)]
    return np.moveaxis(np.array(faces), 1, -1)


def prefilter(faces: Array, roughness: list[float], samples: int = 4096, device: str = "auto") -> list[vm.Texture]:
    source, kernel = vm.Texture(faces, kind="cubemap", color=True, device=device), vm.Kernel(SOURCE, device=device)
    results = [source.zeros_like() for _ in roughness]
    for out, value in zip(results, roughness, strict=True):
        kernel(source, out, value, samples if value else 1, grid=(*faces.shape[1:3], 6))
    return results


def picture(device: str, size: int = 256) -> Array:
    """A mirrored ball for each roughness."""
    y, x = (np.indices((size, size)) + 0.5) * 2.1 / size - 1.05
    normal = np.dstack([x, -y, np.sqrt((1 - x**2 - y**2).clip(0))])
    reflected = 2 * normal[..., 2:] * normal - [0, 0, 1]
    blurred = prefilter(sky(directions(size // 4)), [0, 0.2, 0.4, 0.8], 2 * size, device)
    return np.hstack([np.where(normal[..., 2:] > 0, for_display(one.sample(reflected)), 1) for one in blurred])


if __name__ == "__main__":
    main(picture)
