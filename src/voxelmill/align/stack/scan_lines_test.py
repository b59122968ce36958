import numpy as np
import pytest
from scipy import ndimage

import voxelmill as vm
from support.scenes import texture

SCENE = texture((67, 131), finest=1.5)


def scanned(scene, offset):
    frame = scene.copy()
    frame[1::2] = ndimage.shift(scene, (0, offset), mode="nearest")[1::2]
    return frame


def noisy(scene, dose, count=12):
    return vm.Image(
        np.random.default_rng(0).poisson(dose * scene.clip(0), (count, *scene.shape)).astype(np.uint16), "TYX"
    )


@pytest.mark.parametrize("offset", [-5, -0.4, 1.3, 2.5])
def test_the_offset_is_found_and_removed(device, offset):
    result = vm.align_lines(vm.Image(scanned(SCENE, offset), "YX"), device=device)
    assert result.report["offset_px"] == pytest.approx(offset, abs=0.04)
    assert np.abs(result.data - SCENE)[:, 8:-8].max() < 0.01
    assert np.array_equal(result.data[::2], SCENE[::2])


def test_a_dim_movie_keeps_its_light(device):
    movie = noisy(scanned(SCENE, 1.5), 3, 64)
    result = vm.align_lines(movie, device=device)
    assert abs(result.report["offset_px"] - 1.5) < 3 * result.report["uncertainty_px"] < 0.6
    sparse = 200 * noisy(SCENE, 0.2).data
    assert vm.align_lines(sparse, offset_px=0.5, device=device)[:, 1::2].mean() == pytest.approx(
        sparse[:, 1::2].mean(), rel=0.01
    )


def test_slanted_structure_is_no_offset():
    slanted = np.array([ndimage.shift(SCENE[0], 0.8 * y, mode="wrap") for y in range(64)])
    movie = noisy(slanted, 500)
    result = vm.align_lines(movie)
    assert (result.report["offset_px"], np.array_equal(result.data, movie.data)) == (0, True)


def test_a_given_offset_on_any_axes_in_tiles(device):
    data = np.random.default_rng(0).integers(0, 5, (5, 33, 41, 3), np.uint8)
    expected = data.copy()
    expected[:, 1::2] = data[:, 1::2][:, :, np.minimum(np.arange(41) + 2, 40)]
    assert np.array_equal(vm.align_lines(data, offset_px=2, color=True, device=device), expected)
    whole, tiled = (vm.align_lines(data, offset_px=0.5, color=True, memory=m, device=device) for m in (None, "20K"))
    assert np.array_equal(whole, tiled)


def test_what_cannot_be_measured_is_refused():
    with pytest.raises(vm.ResultError, match="no offset up to 16 px"):
        vm.align_lines(np.random.default_rng(0).random((4, 64, 128), np.float32))
    with pytest.raises(vm.ResultError, match="raise max_offset_px"):
        vm.align_lines(scanned(SCENE, 5), max_offset_px=2)
    with pytest.raises(vm.ArgumentError, match="3x9"):
        vm.align_lines(SCENE[:3, :9])
