import itertools

import numpy as np
import pytest
import tifffile

import voxelmill as vm
from support.samples import noise

DATA = noise((3, 2, 4, 5, 6), np.uint16)


def save(folder, names, frames, axes=None):
    for name, frame in zip(names, frames, strict=True):
        tifffile.imwrite(folder / name, frame, photometric="minisblack", metadata=axes and {"axes": axes})
    return folder


def assert_reads(path, data, axes):
    image = vm.read(path)
    assert image.axes == axes
    np.testing.assert_array_equal(image.data, data)
    region = (slice(1, None),) * data.ndim
    np.testing.assert_array_equal(vm.open(path)[region], data[region])


@pytest.mark.parametrize(
    "name",
    [
        "cells_t{t:02}_z{z:02}_ch{c:02}.tif",
        "img_channel{c:03}_position000_time{t:09}_z{z:03}.tif",
        "2024-01-05 exp3 Z{z}C{c}T{t} {n:04}.tif",
        "a-{nm}nm-slice-{z}-time-{t}.tif",
    ],
)
def test_labelled_numbers_become_axes(tmp_path, name):
    places = list(np.ndindex(DATA.shape[:3]))
    names = [name.format(t=t + 9, c=c, z=z, n=n, nm=488 + 73 * c) for n, (t, c, z) in enumerate(places)]
    assert_reads(save(tmp_path, names, DATA.reshape(-1, 5, 6)), DATA, "TCZYX")
    (tmp_path / names[7]).unlink()
    with pytest.raises(vm.FormatError, match="files are missing"):
        vm.read(tmp_path)


@pytest.mark.parametrize("own", [None, "ZYX"])
def test_a_lattices_volumes_stay_apart(tmp_path, own):
    names = [
        f"cell_ch{c}_stack{t:04}_{488 + 72 * c}nm_{2100 * t:07}msec_{91000 + 2103 * t + 7 * c}msecAbs.tif"
        for t, c in np.ndindex(3, 2)
    ]
    assert_reads(save(tmp_path, names, DATA.reshape(-1, 4, 5, 6), own), DATA, "TCZYX" if own else "TCIYX")
    tifffile.imwrite(tmp_path / names[3], DATA[0, 0, :2], metadata=own and {"axes": own})
    with pytest.raises(vm.FormatError, match="has 2 frames"):
        vm.read(tmp_path)


def test_parts_are_joined_within_each_channel(tmp_path):
    movies = DATA.reshape(2, 12, 5, 6)
    names = [f"run_{part:05}_ch{c}.tif" for c, part in np.ndindex(2, 3)]
    parts = [part for movie in movies for part in (movie[:5], movie[5:10], movie[10:])]
    assert_reads(save(tmp_path, names, parts, "TYX"), movies, "CTYX")


def test_where_the_names_do_not_tell(tmp_path):
    save(tmp_path, [f"img_{a}_{b}.tif" for a, b in np.ndindex(2, 4)], DATA[0].reshape(-1, 5, 6))
    with pytest.raises(vm.FormatError, match="do not say which"):
        vm.read(tmp_path)
    assert_reads(tmp_path / "img_{Z}_{T}.tif", DATA[0].swapaxes(0, 1), "TZYX")
    assert_reads(tmp_path / "img_1_{Z}.tif", DATA[0, 1], "ZYX")
    (volumes := tmp_path / "volumes").mkdir()
    save(volumes, [f"v{index}.tif" for index in range(3)], DATA[:, 0], "ZYX")
    with pytest.raises(vm.FormatError, match="time points or slabs"):
        vm.read(volumes)
    assert_reads(volumes / "v{T}.tif", DATA[:, 0], "TZYX")
    assert_reads(volumes / "v{+}.tif", DATA[:, 0].reshape(-1, 5, 6), "ZYX")


@pytest.mark.parametrize(
    "numbers",
    [
        ["_-4", "_-2", "_0", "_2"],
        ["-1.5", "-0.75", "0", "+0.75"],
        ["_-40", "_-30", "_-20", "_-10"],
        ["-8", "-9", "-10", "-11"],
        ["_1.8", "_1.9", "_1.10", "_1.11"],
        ["_10-59-58", "_10-59-59", "_11-00-00", "_11-00-01"],
    ],
)
def test_numbers_sort_by_value(tmp_path, numbers):
    assert_reads(save(tmp_path, [f"tilt{number}.tif" for number in numbers], DATA[0, 0]), DATA[0, 0], "IYX")


@pytest.mark.parametrize("name", ["p_{half}.tif", "s3_{stamp}_{n:03}.tif", "p{negative}_v2.tif", "z{n}_c{c}.tif"])
def test_a_gap_is_noticed_however_the_files_are_counted(tmp_path, name):
    for n, c in itertools.product((0, 1, 2, 4, 5), range(2)):
        tifffile.imwrite(
            tmp_path / name.format(n=n, c=c, half=n / 2, stamp=100 * n + n * n, negative=5 * n - 10), DATA[0, 0, 0]
        )
    with pytest.warns(vm.VoxelmillWarning, match="may be missing"):
        vm.read(tmp_path)
