"""The geometry that recon finds, or takes from the file."""

import numpy as np
import pytest

import voxelmill as vm
from support.samples import noise
from support.scans import (
    CENTER,
    FULL_TURN,
    HALF_TURN,
    ROD,
    ball_views,
    balls,
    chords,
    drawn,
    error,
    for_all_frames,
    raw_scan,
    rod_views,
    write_nxtomo,
)
from support.tomography import assert_near

BALLS = balls(20, 18, 18, 24)
COARSE_HALF, COARSE_TURN = np.arange(90) * 2.0, np.arange(90) * 4.0
UM, MM = {"units": "um"}, {"units": "mm"}
PORES = [(8, -5, 110, 0.005), *[(x, y, 2 * r, -0.003) for x, y, _, r in balls(40, 70, 70, 0)]]


def noisy(sinogram, counts, seed=0):
    return -np.log(np.random.default_rng(seed).poisson(counts * np.exp(-sinogram)).clip(0.5) / counts).astype("f4")


@pytest.mark.parametrize(("views", "aside"), [([0], 4), ([-1], -2), ([0, 1, 2], 3), ([1], 5)])
def test_the_centre_does_not_rest_on_the_end_views(views, aside):
    centers = np.full(300, 140.3)
    centers[views] += aside
    sinogram = noisy(chords(PORES, np.arange(300) * 0.6, 280, centers), 1e4)
    assert vm.find_center(sinogram, np.arange(300) * 0.6).center == pytest.approx(140.3, abs=0.25)


@pytest.mark.filterwarnings("ignore:.*doubtful")
@pytest.mark.parametrize(("counts", "shaking", "limit"), [(40, 0, 0.6), (1e4, 1, 0.45)])
def test_many_views_outvote_noise_and_shaking(counts, shaking, limit):
    angles, errors = np.arange(400) * 0.45, []
    for seed in range(6):
        centers = np.random.default_rng(seed).normal(140.3, shaking, 400)
        errors.append(vm.find_center(noisy(chords(PORES, angles, 280, centers), counts, seed), angles).center - 140.3)
    assert np.sqrt(np.mean(np.square(errors))) < limit


@pytest.mark.parametrize(("width", "level"), [(3, 0), (8, -0.4), (30, 0)])
def test_stuck_columns_are_not_the_axis(width, level):
    sinogram = noisy(chords(PORES, HALF_TURN, 280, 140.3), 1e4)
    sinogram[:, 170 : 170 + width] = level
    assert vm.find_center(sinogram, HALF_TURN).center == pytest.approx(140.3, abs=0.25)


@pytest.mark.parametrize("discs", [[(0, 0, 2, 0.2)], [(0, 0, 30, 0.03), (0, 0, 28, -0.03)]])
def test_a_sample_that_is_round_about_the_axis_still_tells_it(discs):
    assert vm.find_center(noisy(chords(discs), 1e4), HALF_TURN).center == pytest.approx(CENTER, abs=0.2)


@pytest.mark.filterwarnings("ignore:.*(doubtful|centre of mass)")
def test_the_centre_across_a_gap_of_some_degrees():
    angles = np.arange(12, 300) * 0.6
    scan = raw_scan(chords(PORES, angles, 280, 140.3), angles, rows=1)
    assert vm.recon(scan, size=8).report["center"] == pytest.approx(140.3, abs=0.4)


def test_the_centre_deep_inside_a_sample():
    angles, pores = np.arange(300) * 0.6, [(x, y, 2 * r, -0.002) for x, y, _, r in balls(120, 200, 200, 0)]
    sinogram = noisy(chords([(8, -5, 300, 0.003), *pores], angles, 256, 130.3), 1e5)
    assert vm.find_center(sinogram, angles).center == pytest.approx(130.3, abs=0.3)


def test_without_opposite_views_the_centre_of_mass_tells():
    with pytest.warns(vm.VoxelmillWarning, match="centre of mass"):
        volume = vm.recon(raw_scan(chords(ROD)[:130], HALF_TURN[:130], rows=1), method="sirt", iterations=1)
    assert volume.report["center"] == pytest.approx(CENTER, abs=0.2)


@pytest.mark.parametrize("lean", [0, -1.5])
@pytest.mark.parametrize(("angles", "source"), [(COARSE_HALF, None), (COARSE_TURN, None), (COARSE_TURN, 200)])
def test_a_leaning_axis_is_found_and_undone(angles, source, lean):
    cone = {"source_axis": source, "axis_detector": 0} if source else {}
    upright, leaning = (5 * ball_views(BALLS, angles, 64, 72, source or 1e6, each, 1.3) for each in (0, lean))
    volume = vm.recon(raw_scan(leaning, angles), stripes=0, **cone)
    assert volume.report["lean_deg"] == (pytest.approx(lean, abs=0.15) if lean else 0)
    assert volume.report["center"] == pytest.approx(36.8, abs=0.1)
    if lean:
        exact = vm.recon(raw_scan(upright, angles), stripes=0, **cone)
        left = vm.recon(raw_scan(leaning, angles), stripes=0, lean_deg=0, **cone)
        assert error(volume, exact, blur=2) < 0.6 * error(left, exact, blur=2)


@pytest.mark.small
def test_straightening_reproduces_a_parabola(device):
    v, u = np.indices((7, 9)) - np.reshape([3, 4.3], (2, 1, 1))
    turned = (u + 1j * v) * np.exp(1j * np.radians(3))
    leaning, upright = (
        np.tile(x * x + 3 * x * y + y, (2, 1, 1)).astype("f4") for x, y in ((turned.real, turned.imag), (u, v))
    )
    # One step over the middle pixels sees only the bins that the borders do not reach.
    options = {"data": "attenuation", "arc": 180, "center": 4.3, "device": device, "slices": "2:5", "size": 2}
    options |= {"method": "cgls", "iterations": 1, "pixel_size": 1, "solve_size": 2}
    assert_near(vm.recon(leaning, lean_deg=3, **options), vm.recon(upright, **options), 1e-4)


def test_slabs_of_a_scan_with_every_fault_equal_the_whole(device):
    scan = raw_scan(ball_views(BALLS, COARSE_HALF, 64, 72, lean_deg=1.5), COARSE_HALF, beam=1 - noise(90) / 3)
    scan.data[40], scan.scan["flipped"] = 100, "Y"
    scan.data[..., 50:52] = scan.scan["flats"][..., 50:52] = 65535
    with pytest.warns(vm.VoxelmillWarning, match="left out: 40"):
        whole, slabs = (vm.recon(scan, dtype="uint16", device=device, **more) for more in ({}, {"memory": "3M"}))
    assert (whole.report["lean_deg"], whole.report["normalized_by"]) == (pytest.approx(-1.5, abs=0.3), "air")
    assert np.array_equal(slabs.data, whole.data)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("angles", [FULL_TURN, np.arange(150) * 1.5])
def test_the_direction_of_a_fan(angles, sign):
    views = rod_views(ROD, vm.FanBeam(sign * angles, 96, source_axis=150, axis_detector=0, center=CENTER))
    volume = vm.recon(raw_scan(views, angles), source_axis=150, axis_detector=0)
    assert volume.report["direction"] == ("given" if sign > 0 else "reversed")
    assert error(volume, drawn(ROD)) < 0.12
    assert (
        vm.recon(raw_scan(views, angles), source_axis=150, axis_detector=0, direction="given", center=CENTER).report[
            "direction"
        ]
        == "given"
    )


@pytest.mark.parametrize("arc", [354, 348, 335])
def test_an_offset_scan_cut_short_keeps_its_field(arc):
    discs, angles = [(2 * x, 2 * y, 2 * r, mu / 2) for x, y, r, mu in ROD], np.arange(0, arc, 1.0)
    volume = vm.recon(raw_scan(chords(discs, angles, center=80.3), angles, rows=1), pixel_size=1)
    assert (volume.report["center"], volume.shape[1]) == (pytest.approx(80.3, abs=0.15), 162)
    assert error(volume, drawn(discs, 162)) < 0.1 + (360 - arc) / 150


@pytest.mark.parametrize("flipped", ["X", "Y", "XY"])
def test_a_flipped_detector_is_turned_back(flipped):
    scan, axes = raw_scan(chords(ROD)[:, None] * np.array([[1], [0.5]])), [-1 - "XY".index(axis) for axis in flipped]
    stored = {name: np.flip(scan.scan[name], axes) for name in ("flats", "darks")}
    mirrored = vm.Image(np.flip(scan.data, axes), scan=scan.scan | stored | {"flipped": flipped})
    assert_near(vm.recon(mirrored, center=CENTER).data, vm.recon(scan, center=CENTER).data)
    assert vm.recon(mirrored, flip="none").report["flip"] == "none"


@pytest.mark.parametrize("pixel", [{"instrument/detector/x_pixel_size": (30, UM)}, {"sample/x_pixel_size": (10, UM)}])
def test_a_near_source_in_the_file_makes_a_cone(tmp_path, pixel):
    views = rod_views(ROD, vm.ConeBeam(FULL_TURN, 8, 96, source_axis=150, axis_detector=0, center=CENTER))
    distances = {"instrument/source/distance": (-1.5, MM), "instrument/detector/distance": (3, MM)}
    scan = write_nxtomo(tmp_path / "scan.nx", raw_scan(views, FULL_TURN), pixel | distances)
    volume = vm.recon(scan, value_unit="1/cm")
    assert (volume.report["beam"], volume.voxel_size_um["X"]) == ("cone", pytest.approx(10))
    assert error(volume.data[3:5], drawn(ROD) * 1000) < 0.1
    parallel = vm.recon(scan, beam="parallel", center=CENTER)
    assert (parallel.report["beam"], parallel.voxel_size_um["X"]) == ("parallel", pytest.approx(10))


def moving_scan(tmp_path, bins, rows, recorded_bins, recorded_rows):
    views = 5 * ball_views(BALLS * [1, 1, 0.4, 1], COARSE_HALF, 40, 72, bins_aside=bins, rows_aside=rows)
    fields = {
        "sample/x_pixel_size": (2, UM),
        "sample/x_translation": (for_all_frames(2 * recorded_bins, 900), UM),
        "sample/y_translation": (for_all_frames(70 - 2 * recorded_rows), UM),
    }
    return write_nxtomo(tmp_path / "scan.nx", raw_scan(views, COARSE_HALF), fields)


@pytest.mark.parametrize("signs", [[1, 1], [-1, 1], [0, -1]])
def test_translations_are_undone_whichever_way_they_count(tmp_path, signs):
    bins, rows = np.random.default_rng(3).permuted(np.tile([-3, -1, 0, 1, 3], (2, 18)), axis=1)
    volume = vm.recon(moving_scan(tmp_path, signs[0] * bins, signs[1] * rows, bins, rows), stripes=0, outliers=0)
    still = vm.recon(moving_scan(tmp_path, 0, 0, 0 * bins, 0 * rows), stripes=0, outliers=0)
    assert volume.report["translations"] == signs
    assert error(volume, still, blur=1.5) < 0.015


def test_translations_that_cannot_be_followed_are_named(tmp_path):
    drift = np.linspace(-4, 4, 90)
    with pytest.raises(vm.ArgumentError, match="drifts across by 8 bins"):
        vm.recon(moving_scan(tmp_path, drift, 0, drift, 0 * drift))
    with pytest.raises(vm.ArgumentError, match="helical"):
        vm.recon(moving_scan(tmp_path, 0, 4 * drift, 0 * drift, 4 * drift))
