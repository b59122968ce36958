"""What scans' files say besides their frames. Names and units are those that ESRF's nxtomo 3.1 writes."""

import h5py
import numpy as np
import pytest

import voxelmill as vm
from support.scans import ROD, chords, for_all_frames, raw_scan, write_nxtomo

SCAN = raw_scan(chords(ROD)[::15], np.arange(10) * 18.0)
DETECTOR, MM = "instrument/detector", {"units": "mm"}


@pytest.fixture
def read(tmp_path):
    def written_and_read(*fields, **attributes):
        write_nxtomo(tmp_path / "scan.nx", SCAN, *fields, **attributes)
        return vm.read(tmp_path / "scan.nx")

    return written_and_read


def half_turn(name, vector, angle=180, unit="degree"):
    about = {"transformation_type": "rotation", "vector": vector, "units": unit}
    return {f"{DETECTOR}/transformations/{name}": (angle, about)}


RX, RY, RZ = half_turn("rx", [1, 0, 0]), half_turn("ry", [0, 1, 0]), half_turn("rz", [0, 0, 1])


@pytest.mark.parametrize(
    ("fields", "attributes", "flipped"),
    [
        ({f"{DETECTOR}/x_flipped": True, f"{DETECTOR}/y_flipped": False}, {"version": 1.1}, "X"),
        ({f"{DETECTOR}/y_flipped": True}, {}, "Y"),
        (RZ, {"version": 1.4}, "X"),
        (RY, {"version": 1.4}, "Y"),
        (RY, {"version": 2.1, "NeXus_Coordinate_System": "ESRF"}, "Y"),
        (RY, {"version": 2.1, "NeXus_Coordinate_System": "McStas"}, "X"),
        (RX | RY, {}, "XY"),
        (RZ | RY, {}, "Y"),
        (half_turn("rx", [1, 0, 0], -np.pi, "rad") | half_turn("ry", [0, 1, 0], 0), {}, "Y"),
    ],
)
def test_flips_in_either_coordinate_system(read, fields, attributes, flipped):
    assert read(fields, **attributes).scan["flipped"] == flipped


def test_the_sample_has_its_own_pixel_and_distance(read):
    image = read(
        {
            f"{DETECTOR}/x_pixel_size": (6.5, {"units": "µm"}),
            f"{DETECTOR}/distance": (100, MM),
            "instrument/source/distance": (-145, {"units": "m"}),
            "sample/x_pixel_size": (0.65e-6, {"unit": "m"}),
            "sample/propagation_distance": (0.05, {"units": "m"}),
        }
    )
    assert image.voxel_size_um == pytest.approx({"X": 0.65, "Y": 0.65})
    assert (image.scan["distance_mm"], image.scan["source_distance_mm"]) == pytest.approx((50, 145000))


def test_a_magnified_propagation_distance_is_turned_into_the_detectors(read):
    image = read({"instrument/source/distance": (-100, MM), "sample/propagation_distance": (75, MM)})
    assert image.scan["distance_mm"] == pytest.approx(300)


@pytest.mark.parametrize(("unit", "expected"), [("mA", 60), ("counts", 200)])
def test_a_current_is_multiplied_by_the_time_and_a_count_is_not(read, unit, expected):
    monitor, times = for_all_frames(np.full(10, 200.0), 201), for_all_frames(np.full(10, 0.3), 0.1)
    image = read({"control/data": (monitor, {"units": unit}), f"{DETECTOR}/count_time": times})
    assert image.scan["exposures"][-1] == pytest.approx(expected)


@pytest.mark.parametrize(("version", "across", "up"), [(1.4, 2000, 3000), (2.1, 1000, 2000)])
def test_translations_in_either_coordinate_system(read, version, across, up):
    fields = {f"sample/{axis}_translation": (np.full(30, i + 1), MM) for i, axis in enumerate("xyz")}
    scan = read(fields, version=version).scan
    assert (scan["across_um"], scan["up_um"]) == ([across] * 30, [up] * 30)


def test_a_detector_under_any_name(read):
    image = read({"instrument/pco/x_pixel_size": (2, {"units": "um"})}, "pco")
    assert image.scan["keys"] == [2] * 10 + [1] * 10 + [0] * 10
    assert image.voxel_size_um["X"] == 2


@pytest.mark.parametrize("name", ["sample_motor_stack/detector_distance", "detector_motor_stack/setup/z"])
def test_the_distance_in_data_exchange(tmp_path, name):
    with h5py.File(tmp_path / "scan.h5", "w") as file:
        file["exchange/data"] = SCAN.data
        file.create_dataset(f"measurement/instrument/{name}", data=[50.0]).attrs.update(MM)
    assert vm.read(tmp_path / "scan.h5").scan["distance_mm"] == 50


def test_tilt_angles_beside_a_stack_but_not_beside_its_tomogram(tmp_path):
    vm.write(tmp_path / "series.mrc", SCAN.data)
    vm.write(tmp_path / "series.rec", SCAN.data[:7])
    np.savetxt(tmp_path / "series.tlt", np.arange(10) * 3 - 15)
    assert vm.read(tmp_path / "series.mrc").scan["angles"] == list(range(-15, 15, 3))
    assert vm.read(tmp_path / "series.rec").scan is None
