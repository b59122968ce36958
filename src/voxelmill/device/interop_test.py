"""Raw handles, against PyOpenCL and CuPy."""

import ctypes
import gc

import numpy as np
import pytest

import voxelmill as vm
from support.machine import need_chosen_device
from support.samples import noise

DOUBLE = "VM_KERNEL void twice(VM_GLOBAL float* a) { a[vm_global_x()] *= 2; }"
DOUBLE_OPENCL = "__kernel void twice(__global float* a) { a[get_global_id(0)] *= 2; }"
DOUBLE_CUDA = 'extern "C" __global__ void twice(float* a) { a[threadIdx.x] *= 2; }'


def peer(backend, module):
    need_chosen_device(backend)
    return pytest.importorskip(module)


@pytest.fixture
def cl():
    return peer("opencl", "pyopencl")


@pytest.fixture
def cp():
    return peer("cuda", "cupy")


@pytest.fixture
def theirs(cl):
    """A context of PyOpenCL's own, its queue, and our id for it."""
    context = cl.Context([cl.Device.from_int_ptr(vm.device_handles("opencl").device)])
    return context, cl.CommandQueue(context), vm.adopt_device(context=context.int_ptr)


def test_pyopencl_uses_our_objects(cl):
    handles, own = vm.device_handles("opencl"), vm.Queue("opencl")
    context, queue = cl.Context.from_int_ptr(handles.context), cl.CommandQueue.from_int_ptr(own.handle)
    assert (context.devices[0].int_ptr, context.devices[0].platform.int_ptr) == (handles.device, handles.platform)
    assert {vm.adopt_device(**{name: handle}) for name, handle in vars(handles).items()} == {"opencl:0"}

    values, kernel = noise(256), vm.Kernel(DOUBLE_OPENCL, device="opencl")
    array = vm.DeviceArray(values, "opencl")
    cl.Kernel.from_int_ptr(kernel.handles.kernel)(queue, (256,), None, cl.Buffer.from_int_ptr(array.handle))
    event = own.mark()
    cl.Event.from_int_ptr(event.handle).wait()
    assert event.done()
    assert np.array_equal(array, 2 * values)
    assert cl.Program.from_int_ptr(kernel.handles.program).get_info(cl.program_info.KERNEL_NAMES) == "twice"

    texels = noise((5, 7, 4), np.uint8)
    texture = vm.Texture(texels, "nearest", "border", order="bgra", normalized_values=True, device="opencl")
    vm.Queue.shared("opencl").synchronize()
    image, seen = cl.Image.from_int_ptr(texture.handles.texture), np.zeros_like(texels)
    cl.enqueue_copy(queue, seen, image, origin=(0, 0), region=(7, 5))
    assert np.array_equal(seen, texels)
    assert image.format == cl.ImageFormat(cl.channel_order.BGRA, cl.channel_type.UNORM_INT8)
    assert cl.Sampler.from_int_ptr(texture.handles.sampler).addressing_mode == cl.addressing_mode.CLAMP


def test_we_use_pyopencls_objects(cl, theirs):
    context, queue, device = theirs
    assert device == vm.adopt_device(context=context.int_ptr) != "opencl:0"
    values = noise((16, 16))
    buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
    array, own = vm.DeviceArray.adopt(buffer.int_ptr, (16, 16), "f4", device), vm.Queue.adopt(queue.int_ptr, device)
    assert (array, own) == (
        vm.DeviceArray.adopt(array.handle, (16, 16), "f4", device),
        vm.Queue.adopt(own.handle, device),
    )
    assert np.array_equal(vm.gaussian(array, sigma=1), vm.gaussian(values, sigma=1, device="opencl"))

    program, gate = cl.Program(context, DOUBLE_OPENCL).build(), cl.UserEvent(context)
    raw = cl.Kernel(program, "twice")
    kernels = [
        vm.Kernel.adopt("__kernel void twice(__global float* a);", device, kernel=raw.int_ptr),
        vm.Kernel.adopt(DOUBLE_OPENCL, device, program=program.int_ptr),
        vm.Kernel(DOUBLE, device=device),
    ]
    own.wait_for(vm.Event.adopt(gate.int_ptr, device))
    for kernel in kernels:
        kernel(array, grid=256, queue=own)
    waiting = not own.mark().done()
    gate.set_status(cl.command_execution_status.COMPLETE)
    assert waiting
    assert np.array_equal(array.numpy(own), 8 * values)

    texel = cl.ImageFormat(cl.channel_order.R, cl.channel_type.FLOAT)
    image = cl.create_image(context, cl.mem_flags.COPY_HOST_PTR, texel, (16, 16), hostbuf=values)
    sampler = cl.Sampler(context, True, cl.addressing_mode.REPEAT, cl.filter_mode.NEAREST)
    texture = vm.Texture.adopt(image.int_ptr, device, sampler=sampler.int_ptr)
    assert (texture.handles.texture, texture.handles.sampler) == (image.int_ptr, sampler.int_ptr)
    assert texture.sample([[1.1, -0.01]]) == values[15, 1]


def test_opencl_references_are_counted_as_stated(cl, theirs):
    context, _, device = theirs
    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, 64)
    array = vm.DeviceArray.adopt(buffer.int_ptr, 16, "f4", device)
    assert buffer.reference_count == 2
    del array
    gc.collect()
    assert buffer.reference_count == 1
    assert ctypes.CDLL("libOpenCL.so.1").clRetainMemObject(ctypes.c_void_p(buffer.int_ptr)) == 0
    array = vm.DeviceArray.adopt(buffer.int_ptr, 16, "f4", device, retain=False)
    assert buffer.reference_count == 2
    del array
    gc.collect()
    assert buffer.reference_count == 1


def test_what_is_on_another_device_is_named(cl, theirs):
    context, _, device = theirs
    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, 64)
    unordered = cl.CommandQueue(context, properties=cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE)
    for call, cause in [
        (lambda: vm.DeviceArray.adopt(buffer.int_ptr, 16, "f4", "opencl"), "another context"),
        (lambda: vm.DeviceArray.adopt(buffer.int_ptr, 17, "f4", device), "the buffer has 64"),
        (lambda: vm.DeviceArray.adopt(0, 16, "f4", device), "handle of the buffer is 0"),
        (lambda: vm.Texture.adopt(buffer.int_ptr, device), "is a buffer"),
        (lambda: vm.Queue.adopt(unordered.int_ptr, device), "out of order"),
        (
            lambda: vm.Kernel(DOUBLE, device="opencl:0")(vm.DeviceArray(noise(256), device), grid=1),
            f"'a'.* is on {device}",
        ),
        (
            lambda: vm.Texture(noise(4), device="opencl").sample(vm.DeviceArray(noise(4), device)),
            f"points is on {device}",
        ),
        (lambda: vm.Texture(noise(4), copy=False, device=device), "data is on the host"),
        (lambda: vm.Texture(noise(4), address="repeat", device=device).handles, "normalized_coordinates"),
    ]:
        with pytest.raises(vm.ArgumentError, match=cause):
            call()


def test_cupy_uses_our_objects(cp):
    values = noise((19, 64))
    array, texture, queue = vm.DeviceArray(values, "cuda"), vm.Texture(values, device="cuda"), vm.Queue("cuda")
    assert cp.asarray(array).data.ptr == array.handle
    assert vm.device_handles("cuda").context == cp.cuda.driver.ctxGetCurrent()
    source = """extern "C" __global__ void look(cudaTextureObject_t t, float* a) {
      a[threadIdx.x] = tex2D<float>(t, threadIdx.x + .5f, 3.5f);
    }"""
    vm.Queue.shared("cuda").synchronize()
    with cp.cuda.ExternalStream(queue.handle):
        cp.RawKernel(source, "look")((1,), (64,), (np.uint64(texture.handles.texture), cp.asarray(array)))
    event = queue.mark()
    cp.cuda.runtime.eventSynchronize(event.handle)
    assert np.array_equal(array.numpy()[0], values[3])


@pytest.mark.parametrize("how", ["asarray", "from_dlpack"])
def test_cupy_waits_for_the_stream_that_last_worked_on_an_array(cp, how):
    source = """VM_KERNEL void slow(VM_GLOBAL u32* out, int turns) {
      u32 state = 1;
      for (int i = 0; i < turns; ++i) state = state * state + 3;
      out[vm_global_x()] = state != 2;
    }"""
    array, queue = vm.DeviceArray.zeros(32, "uint32", "cuda"), vm.Queue("cuda")
    vm.Kernel(source, device="cuda")(array, 20_000_000, grid=32, group=32, queue=queue)
    assert array.__cuda_array_interface__["stream"] == queue.handle
    with cp.cuda.Stream(non_blocking=True):
        shared = getattr(cp, how)(array)
        assert shared.data.ptr == array.handle
        assert shared.get().all()


def test_we_use_cupys_objects(cp):
    values, stream, runtime = noise((16, 16)), cp.cuda.Stream(non_blocking=True), cp.cuda.runtime
    held, raw = cp.asarray(values), cp.RawKernel(DOUBLE_CUDA, "twice")
    array = vm.DeviceArray.adopt(held.data.ptr, (16, 16), "f4", "cuda", owner=held)
    queue, event = vm.Queue.adopt(stream.ptr, "cuda", owner=stream), cp.cuda.get_current_stream().record()
    queue.wait_for(vm.Event.adopt(event.ptr, "cuda", owner=event))
    own = vm.Kernel(DOUBLE_CUDA)
    vm.Kernel.adopt(DOUBLE_CUDA, "cuda", kernel=raw.kernel.ptr, owner=raw)(array, grid=256, queue=queue)
    vm.Kernel.adopt(DOUBLE_CUDA, "cuda", program=own.handles.program, owner=own)(array, grid=256, queue=queue)
    with stream:
        vm.Kernel(DOUBLE)(held, grid=256)
        assert np.array_equal(held.get(), 8 * values)

    made = cp.cuda.texture
    texels = made.CUDAarray(made.ChannelFormatDescriptor(32, 0, 0, 0, runtime.cudaChannelFormatKindFloat), 16, 16)
    texels.copy_from(values)
    sampling = made.TextureDescriptor(
        (runtime.cudaAddressModeWrap,) * 2,
        runtime.cudaFilterModePoint,
        runtime.cudaReadModeElementType,
        normalizedCoords=1,
    )
    theirs = made.TextureObject(made.ResourceDescriptor(runtime.cudaResourceTypeArray, cuArr=texels), sampling)
    texture = vm.Texture.adopt(theirs.ptr, "cuda", owner=theirs)
    assert texture.handles.texture == theirs.ptr
    assert texture.sample([[1.1, -0.01]]) == values[15, 1]
    assert np.array_equal(texture.download(), values)


def test_a_texture_over_pitched_cupy_memory(cp):
    whole = cp.asarray(noise((19, 128)))
    texture = vm.Texture(whole[:, :67], "nearest", copy=False)
    whole *= 2
    assert texture.in_hardware
    assert texture.sample(cp.array([[99.0, 4.5]])) == whole[4, 66]
    assert np.array_equal(
        vm.Texture.adopt(texture.handles.texture, "cuda", owner=texture).download(), whole[:, :67].get()
    )
