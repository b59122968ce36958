import cv2
import numpy as np
import pytest
from scipy import spatial

import voxelmill as vm
from support.scenes import texture


def points(keypoints):
    return np.c_[keypoints["x"], keypoints["y"]]


def blob(shape, x, y, sigma):
    rows, columns = np.indices(shape)
    return np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * sigma**2)).astype(np.float32)


@pytest.mark.parametrize("upsample", [False, True])
@pytest.mark.parametrize("sigma", [3.1, 7.3])
def test_a_blob_is_found_where_it_is(device, upsample, sigma):
    found = vm.sift(blob((97, 111), 50.3, 44.6, sigma), upsample=upsample, device=device)[0]
    assert (found["x"], found["y"]) == pytest.approx((50.3, 44.6), abs=0.02 * sigma)
    # A difference of Gaussians a factor k apart peaks at sigma / sqrt(k).
    assert found["scale"] == pytest.approx(sigma / 2 ** (1 / 6), rel=0.04)


@pytest.mark.small
def test_a_tiny_frame(device):
    found = vm.sift(blob((17, 18), 8.2, 8.4, 2.6), upsample=False, value_range=None, device=device)
    assert points(found)[0] == pytest.approx([8.2, 8.4], abs=0.15)


def test_agrees_with_opencv(device):
    image = (255 * texture((203, 251))).astype(np.uint8)
    ours = vm.sift(image, upsample=True, device=device)
    theirs, descriptors = cv2.SIFT_create().detectAndCompute(image, None)
    # OpenCV's upsampling shifts its points by a quarter pixel.
    places = [(k.pt[0] - 0.25, k.pt[1] - 0.25, k.size / 2, k.angle / 30) for k in theirs]
    distance, nearest = spatial.KDTree(np.c_[points(ours), ours["scale"], ours["angle"] / 30]).query(places)
    assert len(theirs) > 500
    assert (distance < 0.3).mean() > 0.85
    assert len(ours) < 1.2 * len(theirs)
    # Its directions within a cell run the other way round.
    mine = ours["desc"][nearest].reshape(-1, 16, 8)[..., -np.arange(8)].reshape(-1, 128)
    assert np.median(np.linalg.norm(mine - descriptors, axis=1)) < 0.1 * 512


def test_a_half_turn_has_no_bias(device):
    image = texture((160, 190))
    first, second = (vm.sift(frame, upsample=True, device=device) for frame in (image, image[::-1, ::-1]))
    pairs = vm.match(first, second, device=device)
    sums = points(first[pairs[:, 0]]) + points(second[pairs[:, 1]])
    assert len(pairs) > 0.8 * len(first)
    assert np.median(sums, axis=0) == pytest.approx([189, 159], abs=0.01)


def test_the_strongest_are_kept_in_a_repeatable_order(device):
    image = texture((160, 190))
    everything = vm.sift(image, device=device)
    assert vm.sift(image, device=device).tobytes() == everything.tobytes()
    assert vm.sift(image, max_keypoints=77, device=device).tobytes() == everything[:77].tobytes()
    blobs = sum(height * blob((64, 192), x, 32, 4) for height, x in ((0.5, 32), (1, 96), (0.7, 160)))
    assert round(vm.sift(blobs, max_keypoints=1, device=device)["x"][0]) == 96


def test_dense_keypoints_do_not_overflow(device):
    wave = np.cos(np.arange(200) * 2 * np.pi / 14)
    found = vm.sift(np.outer(wave, wave).astype(np.float32), upsample=False, device=device)
    assert len(np.unique(points(found).round(), axis=0)) == 27 * 27


def test_mask_nan_and_a_hot_pixel(device):
    image = texture((160, 190))
    plain = vm.sift(image, device=device)
    left = vm.sift(image, mask=np.indices(image.shape)[1] < 90, device=device)
    assert left.tobytes() == plain[plain["x"] < 89.5].tobytes()
    image[80, 20], image[:40, 150:] = 1e9, np.nan
    damaged = vm.sift(image, device=device)
    assert len(damaged) > 0.7 * len(plain)
    assert not ((damaged["x"] > 148) & (damaged["y"] < 42)).any()


@pytest.mark.parametrize("shape", [(0, 0), (1, 1), (5, 300), (64, 64)])
def test_blank_and_tiny_frames_have_none(device, shape):
    assert len(vm.sift(np.full(shape, 7, np.float32), device=device)) == 0


def test_other_scales_types_and_colour(device):
    image = (60000 * texture((120, 130))).astype(np.uint16)
    usual = vm.sift(image, device=device)
    finer = vm.sift(np.dstack([image] * 3), scales=4, color=True, device=device)
    assert len(vm.match(usual, finer, device=device)) > 0.6 * len(usual)


def test_bad_input_is_named():
    with pytest.raises(vm.ArgumentError, match="one frame"):
        vm.sift(np.zeros((3, 20, 20)))
    with pytest.raises(vm.ArgumentError, match="mask has shape 2x2"):
        vm.sift(np.zeros((20, 20)), mask=np.ones((2, 2)))
