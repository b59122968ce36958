from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import voxelmill as vm
from support.samples import noise
from voxelmill import _native
from voxelmill._arrays import borrow

# Every radix as a first and as a last pass, and lengths on both sides of what shared memory holds.
LENGTHS = [1, 2, 3, 4, 5, 6, 8, 9, 10, 12, 15, 16, 25, 36, 81, 100, 144, 225, 256, 540, 2048, 3645, 15625, 32768]


def native(array):
    return borrow(array, "array").array


def signal(shape, dtype=np.float32):
    real = noise(shape) - 0.5
    return real if dtype == np.float32 else (real + 1j * (noise(shape, seed=1) - 0.5)).astype(dtype)


def fft(data, axes, device, inverse=False):
    data = data.copy()
    _native.fft(native(data), axes, inverse, device)
    return data


def real_fft(real, rank, device):
    spectrum = np.empty((*real.shape[:-1], real.shape[-1] // 2 + 1), np.complex64)
    _native.real_fft(native(real), native(spectrum), rank, False, device)
    return spectrum


def assert_matches(result, exact):
    np.testing.assert_allclose(result, exact, rtol=0, atol=1e-6 * np.abs(exact).max())


def check_complex(shape, axes, device):
    data = signal(shape, np.complex64)
    assert_matches(fft(data, axes, device), np.fft.fftn(data.astype(complex), axes=axes))
    assert_matches(fft(data, axes, device, inverse=True), np.fft.ifftn(data.astype(complex), axes=axes))


def check_real(shape, rank, device):
    real, axes = signal(shape), range(-rank, 0)
    spectrum = real_fft(real, rank, device)
    assert_matches(spectrum, np.fft.rfftn(real.astype(float), axes=axes))
    spectrum = signal(spectrum.shape, np.complex64)
    _native.real_fft(native(real), native(spectrum), rank, True, device)
    assert_matches(real, np.fft.irfftn(spectrum.astype(complex), axes=axes))


def check_filter(shape, lengths, out_width, dtype, device):
    real, response = signal(shape), signal((*lengths[:-1], lengths[-1] // 2 + 1), dtype)
    out, axes = np.empty((*shape[:-1], out_width), np.float32), range(-len(lengths), 0)
    _native.fft_filter(native(real), native(out), native(response), device)
    exact = np.fft.irfftn(np.fft.rfftn(real.astype(float), lengths, axes) * response, lengths, axes)
    assert_matches(out, exact[..., :out_width])


@pytest.mark.parametrize("length", LENGTHS)
def test_each_length(device, length):
    count = 37 if length < 1000 else 3
    check_complex((count, length), [1], device)
    check_complex((2, length, count), [1], device)
    check_real((count, 2 * length), 1, device)


@pytest.mark.small
def test_several_axes(device):
    check_complex((3, 7, 16, 6), [0, -1, 2], device)
    check_real((2, 5, 9, 20), 3, device)


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize(
    ("shape", "lengths", "out_width"),
    [
        pytest.param((3, 11), (24,), 13, marks=pytest.mark.small),
        pytest.param((2, 4, 6, 10), (4, 6, 10), 10, marks=pytest.mark.small),
        ((41, 701), (1440,), 701),
        ((2, 20001), (40500,), 33333),
        ((3, 90, 250), (90, 250), 250),
        ((1, 18), (1, 18), 18),
        ((20000, 4), (20000, 4), 4),
    ],
)
def test_filter(device, shape, lengths, out_width, dtype):
    check_filter(shape, lengths, out_width, dtype, device)


@pytest.mark.small
def test_a_line_too_long_for_shared_memory(device):
    check_filter((1, 100), (7680,), 7680, np.float32, device)


def test_a_line_does_not_depend_on_its_neighbours(device):
    rows = signal((35, 120))
    alone = real_fft(rows[20:21], 1, device)
    rows[19] = rows[21] = np.nan
    assert np.array_equal(real_fft(rows, 1, device)[20:21], alone)


def test_threads_share_the_plans(device):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda length: check_real((5, length), 1, device), [96, 96, 96, 400, 400, 400] * 3))


def test_good_sizes():
    smooth = sorted(2**a * 3**b * 5**c for a in range(1, 13) for b in range(8) for c in range(6))
    assert [_native.good_fft_size(n) for n in range(3000)] == [next(s for s in smooth if s >= n) for n in range(3000)]


def test_a_bad_length_is_named():
    with pytest.raises(vm.ArgumentError, match=r"length 14.*16"):
        fft(signal((14,), np.complex64), [0], "cpu")
    with pytest.raises(vm.ArgumentError, match=r"length 15.*even"):
        real_fft(signal((15,)), 1, "cpu")
