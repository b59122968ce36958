"""Arrays of every layout and library, into and out of the package."""

import gc
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import voxelmill as vm
from support.machine import DEVICES
from support.samples import noise
from support.scenes import texture

IMAGE = noise((2, 23, 37))
needs_cuda = pytest.mark.skipif("cuda" not in DEVICES, reason="needs a CUDA GPU")


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


LAYOUTS = {
    "transposed": lambda a: a.T,
    "reversed and skipping": lambda a: a[::-1, ::2, ::-3],
    "broadcast": lambda a: np.broadcast_to(a[:, :1], a.shape),
    "big-endian": lambda a: a.astype(">f4"),
    "unaligned": unaligned,
    "six axes": lambda a: a[:, :20, :36].reshape(2, 2, 2, 5, 6, 6).transpose(4, 2, 0, 5, 1, 3),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_equals_its_plain_copy(device, layout):
    view = LAYOUTS[layout](IMAGE)
    plain = np.ascontiguousarray(view, np.float32)
    assert np.array_equal(vm.gaussian(view, sigma=2, device=device), vm.gaussian(plain, sigma=2, device=device))


@pytest.mark.parametrize("shape", [(0, 5), (5, 0), (0, 4, 4), (1, 1)])
def test_empty_and_single_pixels(device, shape):
    image = np.ones(shape, np.float32)
    for result in (
        vm.gaussian(image, sigma=2, device=device),
        vm.bilateral(image, radius=1, device=device),
        vm.warp(image, np.eye(3), device=device),
    ):
        np.testing.assert_allclose(result, image, rtol=1e-6, strict=True)


def test_more_frames_than_one_launch_takes(device):
    stack = noise((70000, 1, 2))
    assert np.array_equal(
        vm.warp(stack, [[-1, 0, 1], [0, 1, 0]], interpolation="nearest", device=device), stack[..., ::-1]
    )


def test_out_may_be_strided_or_the_input(device):
    expected = vm.gaussian(IMAGE, sigma=2, device=device)
    canvas = np.zeros((2, 23, 74), np.float32)
    out = canvas[..., ::-2]
    assert vm.gaussian(IMAGE, sigma=2, out=out, device=device) is out
    assert np.array_equal(out, expected)
    assert not canvas[..., ::2].any()
    both = IMAGE.copy()
    vm.gaussian(both, sigma=2, out=both, device=device, memory="12K")
    assert np.array_equal(both, expected)


@pytest.mark.parametrize(
    "out", [np.zeros((2, 23, 36), np.float32), np.zeros(IMAGE.shape), np.broadcast_to(IMAGE[0], IMAGE.shape), [1]]
)
def test_a_wrong_out_is_named(out):
    with pytest.raises(vm.ArgumentError, match="out "):
        vm.gaussian(IMAGE, out=out)


@pytest.mark.parametrize(
    "value",
    [None, "text", np.float32(1), np.ones(4), np.ones((3, 3), complex), [[1, 2], [3]], np.ma.masked_less(IMAGE, 0.5)],
)
def test_what_is_no_image_is_refused(value):
    with pytest.raises(vm.ArgumentError):
        vm.gaussian(value)


def test_exhausted_memory_is_an_error(device):
    with pytest.raises(vm.OutOfMemoryError, match="out of memory"):
        vm.gaussian(np.broadcast_to(np.float32(1), (2**22, 2**22)), device=device)
    with pytest.raises(vm.OutOfMemoryError, match="allow that much"):
        vm.warp(IMAGE, np.eye(3), device=device, memory=1000)


def test_a_device_names_its_limit_on_one_array(kernel_device):
    with pytest.raises(vm.OutOfMemoryError, match=r"an array there can hold .* this one needs 16(\.0)? TiB"):
        vm.resize(vm.DeviceArray(np.ones((2, 2), np.uint8), kernel_device), (2**22, 2**22), interpolation="nearest")


@pytest.mark.skipif(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < 2**33, reason="needs 8 GiB of memory")
def test_past_two_to_the_31_elements():
    pixels = np.zeros((2**15 + 1, 2**16, 3), np.uint8)  # Pages that are never written take no memory.
    pixels[-1, -1] = 200
    for device in {"cpu", "cuda"} & set(DEVICES):
        result = vm.gray(pixels, device=device)
        assert (result.size > 2**31, result[-1, -1], np.count_nonzero(result)) == (True, 200, 1)
        del result
    vm.release_memory()


def test_a_result_outlives_the_pool():
    result = vm.gaussian(IMAGE, sigma=0)[1]
    gc.collect()
    vm.release_memory()
    vm.gaussian(np.zeros_like(IMAGE), sigma=0)
    assert np.array_equal(result, IMAGE[1])


def test_a_torch_tensor_on_the_host():
    torch = pytest.importorskip("torch")
    result = vm.gaussian(torch.from_numpy(IMAGE).transpose(1, 2), sigma=2, device="cpu")
    assert np.array_equal(result.numpy(), vm.gaussian(IMAGE.transpose(0, 2, 1), sigma=2, device="cpu"))
    with pytest.raises(vm.ArgumentError, match="detach"):
        vm.gaussian(torch.ones(3, 3, requires_grad=True))


@needs_cuda
@pytest.mark.parametrize("layout", ["transposed", "reversed and skipping", "six axes"])
@pytest.mark.parametrize("where", ["auto", "cpu"])
def test_cupy_stays_on_its_card(layout, where):
    cupy = pytest.importorskip("cupy")
    result = vm.gaussian(LAYOUTS[layout](cupy.asarray(IMAGE)), sigma=2, device=where)
    assert isinstance(result, cupy.ndarray)
    assert np.array_equal(
        result.get(), vm.gaussian(LAYOUTS[layout](IMAGE), sigma=2, device=where.replace("auto", "cuda"))
    )


@needs_cuda
def test_work_follows_the_callers_stream():
    torch = pytest.importorskip("torch")
    with torch.cuda.stream(torch.cuda.Stream()):
        image = torch.zeros(512, 512, device="cuda")
        vm.gaussian(image, sigma=2)
        torch.cuda._sleep(10**8)
        result = vm.gaussian(image.add_(3), sigma=2)
        assert result.is_cuda
        assert torch.allclose(result + 1, image + 1)


def test_keypoints_in_a_device_array_can_be_indexed(kernel_device):
    image = texture((120, 130))
    keypoints, expected = vm.sift(vm.DeviceArray(image, kernel_device)), vm.sift(image, device=kernel_device)
    for field in expected.dtype.names:
        assert keypoints[field].device == keypoints.records.device
        assert np.array_equal(keypoints[field], expected[field])
    for index in (3, np.s_[5:], np.s_[:0], expected["x"] > 60):
        assert keypoints[index].numpy().tobytes() == expected[index].tobytes()
    assert keypoints[vm.DeviceArray([4, 1], kernel_device)].numpy().tobytes() == expected[[4, 1]].tobytes()
    assert np.array_equal(vm.match(keypoints, keypoints[5:]), vm.match(expected, expected[5:]))


@needs_cuda
def test_another_thread_may_wait_for_the_card_meanwhile():
    card, sinogram = pytest.importorskip("cupy").cuda.Device(), noise((120, 40))
    solve = partial(vm.sart, sinogram, vm.ParallelBeam(np.arange(120) * 1.5, 40), sweeps=1, device="cuda")
    with ThreadPoolExecutor(2) as pool:
        results = [pool.submit(solve) for _ in range(40)]
        while not results[-1].done():
            card.synchronize()
    assert all(np.array_equal(result.result(), results[0].result()) for result in results)


@needs_cuda
@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_keypoints_stay_on_the_card(library):
    module, image = pytest.importorskip(library), texture((120, 130))
    keypoints = vm.sift(module.asarray(image, **({"device": "cuda"} if library == "torch" else {})))
    expected = vm.sift(image, device="cuda")
    assert keypoints.shape == expected.shape
    assert keypoints.numpy().tobytes() == expected.tobytes()
    pairs = vm.match(keypoints, keypoints[5:])
    assert keypoints[pairs[:, 0]]["y"].tolist() == expected[vm.match(expected, expected[5:])[:, 0]]["y"].tolist()
