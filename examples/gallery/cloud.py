"""A cloud under a sky from an EXR file, refined frame by frame: two surfaces take turns to hold the running mean."""

import tempfile
from pathlib import Path

import numpy as np
from common import Array, for_display, main, sky

import voxelmill as vm

SOURCE = """
VM_FUNCTION float uniform(u32* state) {
  *state = *state * 747796405u + 2891336453u;
  const u32 word = ((*state >> ((*state >> 28) + 4)) ^ *state) * 277803737u;
  return ((word >> 22 ^ word) >> 8) / 16777216.0f;
}

VM_FUNCTION float4 light(VM_TEXTURE_2D(sky), float4 d) {
  return vm_sample2(sky, -atan2(d.x, d.z) / (2 * VM_PI), acos(vm_clampf(d.y, -1, 1)) / VM_PI);
}

// A ball of radius 2, whose surface the noise moves.
VM_FUNCTION float density(VM_TEXTURE_3D(noise), float4 p, float thickness) {
  const float radius = 2 + vm_sample3(noise, p.x / 6, p.y / 6, p.z / 6).x;
  return p.x * p.x + p.y * p.y + p.z * p.z < radius * radius ? thickness : 0;
}

// The light that survives a way of at most 10, in steps of 2 from a random start.
VM_FUNCTION float survives(VM_TEXTURE_3D(noise), float4 from, float4 d, float way, float thickness, u32* state) {
  float sum = 0;
  for (float t = 2 * uniform(state); t < way; t += 2) sum += density(vm_pass(noise), from + t * d, thickness);
  return exp(-2 * sum);
}

VM_KERNEL void refine(VM_TEXTURE_2D(sky), VM_TEXTURE_3D(noise), VM_TEXTURE_2D(before), VM_SURFACE_2D(after), int frame,
                      float yaw, float thickness, float scattering) {
  const int x = vm_global_x(), y = vm_global_y();
  u32 state = (x * 73856093u ^ y * 19349663u) + frame * 83492791u;
  uniform(&state);
  const float u = 1.3f * ((x + uniform(&state)) - 0.5f * vm_size(after).x) / vm_size(after).y;
  const float v = 1.3f * (0.5f - (y + uniform(&state)) / vm_size(after).y);
  const float4 eye = vm_float4(5 * sin(yaw), 0, 5 * cos(yaw), 0);
  const float4 ray = vm_float4(u * cos(yaw) - sin(yaw), v, -u * sin(yaw) - cos(yaw), 0) / sqrt(1 + u * u + v * v);
  float4 seen = survives(vm_pass(noise), eye, ray, 10, thickness, &state) * light(vm_pass(sky), ray);

  // Light from a random direction, scattered at a random point of the ray.
  const float way = 10 * uniform(&state), up = 2 * uniform(&state) - 1, turn = 2 * VM_PI * uniform(&state);
  const float4 point = eye + way * ray;
  const float4 d = vm_float4(sqrt(1 - up * up) * cos(turn), up, sqrt(1 - up * up) * sin(turn), 0);
  float share = scattering * density(vm_pass(noise), point, thickness);
  if (share > 0) {
    share *= survives(vm_pass(noise), eye, ray, way, thickness, &state);
    seen += share * survives(vm_pass(noise), point, d, 10, thickness, &state) * light(vm_pass(sky), d);
  }
  const float4 mean = vm_texel(before, x, y, 0);
  vm_write(after, x, y, 0, frame == 0 ? seen : mean + (seen - mean) / (frame + 1.0f));
}"""


class Cloud:
    def __init__(self, environment: Array, noise: Array, shape: tuple[int, int], device: str = "auto") -> None:
        options = {"normalized_coordinates": True, "device": device}
        self.sky = vm.Texture(environment, address=("repeat", "clamp"), color=True, **options)
        self.noise = vm.Texture(noise.astype(np.float32), address="repeat", **options)
        self.means = [vm.Texture.zeros((*shape, 3), order="rgb", device=device) for _ in range(2)]
        self.kernel, self.frames, self.view = vm.Kernel(SOURCE, device=device), 0, (0.0, 0.0, 0.0)

    def refine(self, frames: int, yaw_deg: float = 0, density: float = 0.25, scattering: float = 5) -> Array:
        """Add frames to the mean, which starts anew if the view has changed."""
        if self.view != (yaw_deg, density, scattering):
            self.view, self.frames = (yaw_deg, density, scattering), 0
        for _ in range(frames):
            arguments = self.sky, self.noise, *self.means, self.frames, np.radians(yaw_deg), density, scattering
            self.kernel(*arguments, grid=self.means[0].shape[1::-1])
            self.means.reverse()
            self.frames += 1
        return np.asarray(self.means[0].download())


def picture(device: str, size: int = 160) -> Array:
    """After 4 frames and after twice `size`."""
    down, around = (np.indices((256, 512)) + 0.5) * np.pi / 256
    towards = np.dstack([-np.sin(around) * np.sin(down), np.cos(down), np.cos(around) * np.sin(down)])
    with tempfile.TemporaryDirectory() as folder:
        vm.write(Path(folder, "sky.exr"), sky(towards).clip(max=6), color=True)
        environment = vm.read(Path(folder, "sky.exr")).data
    white = np.random.default_rng(2).normal(size=(48, 48, 48)).astype(np.float32)
    noise = sum(gain * vm.gaussian(white, sigma=sigma, volume=True, device="cpu") for sigma, gain in [(3, 8), (1, 0.9)])
    cloud = Cloud(environment, np.asarray(noise).clip(-0.8, 0.8), (size, size * 3 // 2), device)
    return np.hstack([for_display(cloud.refine(frames, 20, 0.6, 24)) for frames in (4, 2 * size - 4)])


if __name__ == "__main__":
    main(picture)
