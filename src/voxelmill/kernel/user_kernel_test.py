import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import ndimage

import voxelmill as vm
from support.machine import lacking
from support.samples import assert_close, noise

SCALE = """
VM_KERNEL void scale(VM_GLOBAL const u16* in, VM_GLOBAL float* const out, float gain, int count) {
  const int i = vm_global_x();
  if (i < count) out[i] = gain * in[i];
}"""
FILL = """
VM_KERNEL void fill(VM_SURFACE_{kind}(out), int4 start) {{
  const int x = vm_global_x(), y = vm_global_y(), z = vm_global_z();
  const int v = 3 * ((z * vm_size(out).y + y) * vm_size(out).x + x);
  {write};
}}"""
WRITE_INT = "vm_write_int(out, x, y, z, vm_int4(v + start.x, v + start.y, v + start.z, v + start.w))"
WRITE = "vm_write(out, x, y, z, STEP * vm_float4(v + start.x, v + start.y, v + start.z, v + start.w))"
KINDS = {"1d": "1D", "2d": "2D", "3d": "3D", "layered": "LAYERED", "cubemap": "CUBE"}
NEIGHBOURS = """
VM_KERNEL void rise(VM_GLOBAL const float* in, VM_GLOBAL float* out, int width, int height, float gain) {
  const int x = vm_global_x(), y = vm_global_y();
  const i64 row = ((i64)vm_global_z() * height + y) * width;
  if (x < width && y < height) out[row + x] = gain * (in[row + x] - in[row + max(x - 1, 0)]);
}"""


def also_compiles_for_cuda(kernel, *textures):
    try:
        assert kernel._native.compile_for_cuda([texture._native for texture in textures], 75) > 0
    except vm.DeviceError as error:
        lacking(str(error))


@pytest.mark.small
def test_host_arrays_of_any_strides(kernel_device):
    values, out = noise(1001, np.uint16)[::-1], np.zeros(2002, np.float32)
    assert vm.Kernel(SCALE, device=kernel_device)(values, out[::2], 0.5, 1001, grid=1001) is None
    assert np.array_equal(out, np.c_[values / 2, 0 * values].ravel())


def test_device_arrays_on_a_queue_and_timing(kernel_device):
    kernel, queue, out = vm.Kernel(SCALE), vm.Queue(kernel_device), vm.DeviceArray.zeros(5000, device=kernel_device)
    values = noise(5000, np.uint16)
    kernel(vm.DeviceArray(values, kernel_device), out, 2, np.int64(5000), grid=5000, queue=queue)
    assert np.array_equal(out.numpy(queue), 2.0 * values)
    assert 0 < kernel(values, out, 3, 5000, grid=5000, timed=True) < 5
    assert np.array_equal(out, 3.0 * values)


def test_local_memory_vectors_structs_and_defines(kernel_device):
    source = """
    struct Shift { float by; int count; };
    VM_KERNEL void other(int unused) {}
    VM_KERNEL void mirror(VM_GLOBAL T* data, VM_LOCAL T* room, float2 line, struct Shift shift) {
      room[vm_local_x()] = data[vm_global_x()];
      vm_barrier();
      data[vm_global_x()] = line.x * room[SIZE - 1 - vm_local_x()] + line.y + shift.by * shift.count;
    }"""
    kernel = vm.Kernel(source, "mirror", defines={"T": np.int32, "SIZE": 64}, device=kernel_device)
    data, shift = np.arange(192, dtype=np.int32), np.array((2, 5), "f4,i4")
    kernel(data, vm.LocalMemory(256), (2, 1), shift, grid=192, group=64)
    assert np.array_equal(data, 2 * np.arange(192).reshape(3, 64)[:, ::-1].ravel() + 11)
    with pytest.raises(vm.ArgumentError, match=r"'shift'.*4 bytes.*8"):
        kernel(data, vm.LocalMemory(256), (2, 1), bytes(4), grid=192, group=64)
    also_compiles_for_cuda(kernel)


@pytest.mark.parametrize(
    ("kind", "shape", "dtype", "order"),
    [
        ("1d", (67,), "int32", "r"),
        ("2d", (19, 67), "uint32", "rg"),
        ("3d", (11, 19, 67), "uint16", "rgba"),
        ("layered", (3, 5, 7), "int8", "argb"),
        ("cubemap", (6, 4, 4), "uint8", "bgra"),
    ],
)
def test_integer_surfaces(kernel_device, kind, shape, dtype, order):
    surface = vm.Texture.zeros((*shape, len(order)), dtype, kind=kind, order=order, color=True, device=kernel_device)
    kernel = vm.Kernel(FILL.format(kind=KINDS[kind], write=WRITE_INT))
    kernel(surface, (0, 1, 2, 7), grid=shape[::-1])
    exact = 3 * np.arange(np.prod(shape)).reshape(*shape, 1) + [{"r": 0, "g": 1, "b": 2, "a": 7}[c] for c in order]
    assert np.array_equal(surface.download(), exact.clip(max=np.iinfo(dtype).max))
    also_compiles_for_cuda(kernel, surface)


@pytest.mark.parametrize(
    ("dtype", "normalized", "step"),
    [
        ("uint8", True, 1 / 512),
        ("int16", True, 1 / 128),
        ("int8", False, 0.5),
        ("uint32", False, 2**24),
        ("float16", False, 17),
        ("float32", False, 0.25),
    ],
)
@pytest.mark.parametrize("home", ["device", "cpu"])
def test_float_writes_round_and_saturate(kernel_device, home, dtype, normalized, step):
    surface = vm.Texture.zeros(
        (9, 33, 3), dtype, color=True, normalized_values=normalized, device=kernel_device if home == "device" else home
    )
    kernel = vm.Kernel(FILL.format(kind="2D", write=WRITE), defines={"STEP": f"{float(step)}f"}, device=kernel_device)
    kernel(surface, (-300, -200, -100, 0), grid=(33, 9))
    exact = step * (3.0 * np.arange(9 * 33).reshape(9, 33, 1) + (-300, -200, -100))
    if np.issubdtype(dtype, np.integer):
        limits = np.iinfo(dtype)
        exact = np.rint(exact.clip(-1, 1) * limits.max if normalized else exact).clip(limits.min, limits.max)
    assert np.array_equal(surface.download(), exact.astype(dtype))
    also_compiles_for_cuda(kernel, surface)


def test_several_textures_and_a_function_that_takes_one(kernel_device):
    source = """
    VM_FUNCTION float colour(VM_TEXTURE_1D(table), float value) { return vm_sample1(table, value).x; }
    VM_KERNEL void look(VM_TEXTURE_3D(volume), VM_TEXTURE_1D(table), VM_TEXTURE_2D(ids), VM_GLOBAL float4* out) {
      const int x = vm_global_x(), y = vm_global_y();
      if (x >= 47 || y >= 39) return;
      const float4 texel = vm_texel(volume, x, y, 3), between = vm_sample3(volume, x + 0.5f, y + 0.5f, 4.0f);
      const int id = vm_texel_int(ids, x - 1, y, 0).x & 255;
      out[y * 47 + x] = vm_float4(texel.w, between.y, colour(vm_pass(table), texel.x), id);
    }"""
    volume, ids, out = noise((11, 39, 47, 4)), noise((39, 47), np.uint32), np.zeros((39, 47, 4), np.float32)
    textures = [
        vm.Texture(volume, order="rgba", device=kernel_device),
        vm.Texture(np.array([10, 20], np.uint8), normalized_coordinates=True, device="cpu"),
        vm.Texture(ids, address="repeat", device=kernel_device),
    ]
    kernel = vm.Kernel(source)
    kernel(*textures, out, grid=(47, 39))
    table = np.interp(volume[3, ..., 0], [0.25, 0.75], [10, 20])
    exact = np.dstack([volume[3, ..., 3], volume[3:5, ..., 1].mean(0), table, np.roll(ids, 1, 1) & 255])
    np.testing.assert_allclose(out, exact, atol=5e-6)
    also_compiles_for_cuda(kernel, *textures)


def test_plain_source_runs_on_its_own_backend(kernel_device):
    cuda = """
    __global__ void look(cudaTextureObject_t image, float* __restrict__ out, long long count) {
      extern __shared__ float room[];
      room[threadIdx.x] = tex1D<float>(image, threadIdx.x + 1.0f);
      if (threadIdx.x < count) out[threadIdx.x] = room[threadIdx.x];
    }"""
    opencl = """
    kernel void look(read_only image1d_t image, sampler_t how, global float* restrict out, long count,
                     local float* room) {
      room[get_local_id(0)] = read_imagef(image, how, get_local_id(0) + 1.0f).x;
      if (get_global_id(0) < count) out[get_global_id(0)] = room[get_local_id(0)];
    }"""
    texture, out = vm.Texture(np.array([0, 2, 8], np.float32), device=kernel_device), np.zeros(3, np.float32)
    if kernel_device == "cuda":
        vm.Kernel(cuda)(texture, out, 3, grid=3, shared_bytes=1024)
    else:
        vm.Kernel(opencl, device=kernel_device)(texture, texture, out, 3, vm.LocalMemory(1024), grid=3)
    assert out.tolist() == [1, 5, 8]
    with pytest.raises(vm.ArgumentError, match="plain source for"):
        vm.Kernel(opencl if kernel_device == "cuda" else cuda, device=kernel_device)


def test_a_compile_error_points_at_the_line_and_does_no_harm(kernel_device):
    with pytest.raises(vm.CompileError, match=r"source[:(]4\b"):
        vm.Kernel(SCALE.replace("gain * in", "missing * in"), device=kernel_device)
    kernel = vm.Kernel("VM_KERNEL void k(VM_TEXTURE_1D(t)) {\n  vm_sample2(t, 0, 0);\n}", device=kernel_device)
    with pytest.raises(vm.CompileError, match=r"source[:(]2\b"):
        kernel(vm.Texture(noise(4), device=kernel_device), grid=1)
    assert vm.elementwise("a + 1", a=np.ones(2), device=kernel_device).tolist() == [2, 2]


def test_bad_arguments_are_named(kernel_device):
    kernel, values, out = vm.Kernel(SCALE, device=kernel_device), noise(8, np.uint16), np.zeros(8, np.float32)
    for arguments, options, cause in [
        ((values, out, 1), {}, r"takes 4 arguments \(in, out, gain, count\), not 3"),
        ((out, out, 1, 8), {}, "'in'.*is float32; it must be uint16"),
        ((3, out, 1, 8), {}, "'in'.*must be an array"),
        ((values, np.broadcast_to(out, 8), 1, 8), {}, "'out'.*writable"),
        ((values, out, "one", 8), {}, "'gain'.*must be a number"),
        ((values, out, out, 8), {}, "'gain'.*must be a number"),
        ((values, out, 1, 8.5), {}, "'count'.*whole number"),
        ((values, out, 1, 2**40), {}, "'count'.*does not fit"),
        ((values, out, 1, 8), {"grid": -1}, "grid"),
        ((values, out, 1, 8), {"grid": (1, 2, 3, 4)}, "grid"),
        ((values, out, 1, 8), {"group": (512, 512)}, "group"),
        ((values, out, 1, 8), {"queue": 5}, "queue"),
    ]:
        with pytest.raises(vm.ArgumentError, match=cause):
            kernel(*arguments, **{"grid": 8, **options})
    assert not out.any()


def test_bad_textures_are_named(kernel_device):
    kernel = vm.Kernel("VM_KERNEL void k(VM_TEXTURE_2D(from), VM_SURFACE_2D(to)) {}", device=kernel_device)
    fixed = vm.Texture(noise((3, 3)), device=kernel_device)
    open_ = fixed.zeros_like()
    for arguments, cause in [
        ((noise((3, 3)), open_), "'from'.*must be a texture"),
        ((vm.Texture(noise(3), device=kernel_device), open_), "'from'.*is a 1d texture"),
        ((open_, fixed), "'to'.*writable"),
        ((open_, open_), "'to'.*both read and written"),
    ]:
        with pytest.raises(vm.ArgumentError, match=cause):
            kernel(*arguments, grid=1)


def test_a_source_without_one_kernel_is_refused():
    with pytest.raises(vm.CompileError, match="no kernel"):
        vm.Kernel("int x;")
    with pytest.raises(vm.ArgumentError, match="scale, rise"):
        vm.Kernel(SCALE + NEIGHBOURS)


def test_threads_share_a_kernel(kernel_device):
    kernel, values = vm.Kernel(SCALE, device=kernel_device), noise(3000, np.uint16)

    def scaled(gain):
        out = np.empty(3000, np.float32)
        kernel(values, out, gain, 3000, grid=3000, queue=vm.Queue(kernel_device))
        return np.array_equal(out, float(gain) * values)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(scaled, range(40)))


def test_elementwise(kernel_device):
    image, flat = vm.Image(noise((3, 20, 30), np.uint16), "ZYX", {"Z": 2}), noise((20, 1), np.float64)
    result = vm.elementwise("b > t ? sqrt(a) * b : -1", b=flat, a=image, t=0.3, device=kernel_device, memory="8K")
    assert (result.axes, result.voxel_size_um) == ("ZYX", {"Z": 2})
    assert_close(result.data, np.where(flat > 0.3, np.sqrt(image.data) * flat, -1), np.float32)
    a, b = noise(50, np.uint8), noise(50, np.uint8, 1)
    exact = a + b[::-1] / 4
    assert_close(vm.elementwise("a + b / 4", a=a, b=b[::-1], out=b, device=kernel_device), exact, np.uint8)
    with pytest.raises(vm.CompileError, match=r"expression[:(]1"):
        vm.elementwise("a + c", a=a, device=kernel_device)
    with pytest.raises(vm.ArgumentError, match="b has shape 3"):
        vm.elementwise("a + b", a=a, b=a[:3], device=kernel_device)


def test_quotients_and_roots_are_rounded_as_on_the_cpu(kernel_device):
    a, b = noise(5000, np.uint16).astype(np.float32), 1 + noise(5000, seed=1)
    assert np.array_equal(vm.elementwise("a / b", a=a, b=b, device=kernel_device), a / b)
    assert np.array_equal(vm.elementwise("sqrt(b)", b=b, device=kernel_device), np.sqrt(b))


def test_a_kernel_is_a_step(kernel_device):
    stack = noise((3, 60, 200), np.uint16)
    pipeline = vm.Pipeline().then(vm.Kernel(NEIGHBOURS, device=kernel_device), halo=1, gain=2).then("gaussian", sigma=1)
    exact = ndimage.gaussian_filter(2 * np.diff(stack.astype(float), prepend=stack[..., :1]), (0, 1, 1), mode="nearest")
    for where in ("cpu", kernel_device):
        assert_close(pickle.loads(pickle.dumps(pipeline))(stack, device=where, memory="150K"), exact, np.float32)
    with pytest.raises(vm.ArgumentError, match="cannot be a step"):
        vm.Pipeline().then(vm.Kernel(SCALE, device=kernel_device))(stack)
