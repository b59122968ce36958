import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import voxelmill as vm
from support.machine import DEVICES, lacking, problem_with
from support.samples import noise


@pytest.fixture
def gl():
    moderngl = pytest.importorskip("moderngl")
    try:
        context = moderngl.create_standalone_context(backend="egl")
    except Exception as error:
        lacking(f"there is no headless EGL: {error}")
    yield context
    context.release()


@pytest.mark.parametrize(
    ("channels", "code", "dtype"),
    [(4, "f1", "u1"), (3, "f1", "u1"), (1, "f4", "f4"), (2, "f2", "f2"), (1, "nu2", "u2")],
)
def test_every_path_gives_the_same_pixels(device, gl, channels, code, dtype):
    own = gl.texture((67, 19), channels, dtype=code)
    target = vm.OpenGLTexture(own.glo, device)
    assert target.shared == (device == "cuda" and "NVIDIA" in gl.info["GL_VENDOR"] and channels != 3)
    for seed, wrap in enumerate(
        [np.asfortranarray, lambda a: vm.DeviceArray(a, device), lambda a: vm.Texture(a, color=True, device=device)]
    ):
        pixels = noise((19, 67, channels), dtype, seed)
        target.write(wrap(pixels))
        assert own.read() == pixels.tobytes()
    assert gl.error == "GL_NO_ERROR"


def test_an_opencl_context_made_for_sharing(gl):
    cl = pytest.importorskip("pyopencl")
    if "opencl" not in DEVICES or problem_with("opencl"):
        pytest.skip("needs OpenCL")
    card, egl = cl.Device.from_int_ptr(vm.device_handles("opencl").device), ctypes.CDLL("libEGL.so.1")
    if "cl_khr_gl_sharing" not in card.extensions:
        pytest.skip("the OpenCL driver does not share with OpenGL")
    egl.eglGetCurrentContext.restype = egl.eglGetCurrentDisplay.restype = ctypes.c_void_p
    # CL_CONTEXT_PLATFORM, CL_GL_CONTEXT_KHR and CL_EGL_DISPLAY_KHR, which PyOpenCL's wheels do not take.
    properties = (
        0x1084,
        card.platform.int_ptr,
        0x2008,
        egl.eglGetCurrentContext(),
        0x2009,
        egl.eglGetCurrentDisplay(),
        0,
    )
    create = ctypes.CDLL("libOpenCL.so.1").clCreateContext
    create.restype = ctypes.c_void_p
    context = create(
        (ctypes.c_ssize_t * 7)(*properties), 1, ctypes.byref(ctypes.c_void_p(card.int_ptr)), None, None, None
    )
    if not context:
        pytest.skip("the OpenCL driver does not share with this EGL context")
    device, own, pixels = (
        vm.adopt_device(context=context, retain=False),
        gl.texture((67, 19), 4),
        noise((19, 67, 4), "u1"),
    )
    target = vm.OpenGLTexture(own.glo, device)
    target.write(vm.DeviceArray(pixels, device))
    assert (target.shared, own.read()) == (True, pixels.tobytes())


def test_bad_input_is_named(gl):
    with pytest.raises(vm.ArgumentError, match="texture is 99"):
        vm.OpenGLTexture(99, "cpu")
    with pytest.raises(vm.ArgumentError, match="internal format"):
        vm.OpenGLTexture(gl.texture((4, 4), 1, dtype="i4").glo, "cpu")
    with pytest.raises(vm.ArgumentError, match="pixels is 4x4x3"):
        vm.OpenGLTexture(gl.texture((4, 4), 4).glo, "cpu").write(np.zeros((4, 4, 3), "u1"))


def test_a_thread_without_a_context(gl):
    with ThreadPoolExecutor(1) as pool, pytest.raises(vm.ArgumentError, match="no OpenGL context"):
        pool.submit(vm.OpenGLTexture, gl.texture((4, 4), 4).glo, "cpu").result()
