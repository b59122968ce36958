"""What detectors and beams do to a scan. Each result is held against that of the sound scan, or against the discs."""

import numpy as np
import pytest
import tifffile
from scipy import ndimage

import voxelmill as vm
from support.scans import (
    BEAM,
    CENTER,
    FULL_TURN,
    HALF_TURN,
    ROD,
    chords,
    drawn,
    error,
    for_all_frames,
    raw_scan,
    write_nxtomo,
)
from support.tomography import assert_near

SINOGRAM, TRUTH = chords(ROD), drawn(ROD)
WIDE = [(0, 0, 110, 0.004), *ROD[1:], (40, 20, 9, 0.005), (-30, -45, 8, 0.005)]
# The error of a sound scan is 0.08, from its sharp edges.
SOUND = 0.09


def test_a_sound_scan_is_left_as_it_was():
    volume = vm.recon(raw_scan(SINOGRAM, rows=20))
    off = {"screen": False, "normalize": "none", "saturation": 0, "lean_deg": 0, "flip": "none", "translations": (0, 0)}
    assert np.array_equal(volume.data, vm.recon(raw_scan(SINOGRAM, rows=20), **off).data)
    assert error(volume, TRUTH) < SOUND


@pytest.mark.parametrize(
    ("dtype", "marker"), [("u2", 65535), ("u4", 2**32 - 1), ("i4", -1), ("f4", 65535), ("f4", np.nan), ("f4", np.inf)]
)
def test_gaps_at_the_types_largest_value(device, dtype, marker):
    scan = raw_scan(SINOGRAM)
    scan.data, scan.scan["flats"] = scan.data.astype(dtype), scan.scan["flats"].astype(dtype)
    scan.data[..., 74:77] = scan.scan["flats"][..., 74:77] = scan.data[40, 1, 30:45] = marker
    volume = vm.recon(scan, device=device)
    assert volume.report["center"] == pytest.approx(CENTER, abs=0.1)
    assert error(volume, TRUTH) < 1.1 * SOUND


def test_a_gap_between_rows_of_modules():
    scan = raw_scan(SINOGRAM, rows=6)
    scan.data[:, 2:4] = scan.scan["flats"][:, 2:4] = 65535
    with pytest.warns(vm.VoxelmillWarning, match="rows without a measurement .*: 2 to 3"):
        assert error(vm.recon(scan), TRUTH) < SOUND


def test_air_that_saturates_everywhere_is_no_gap():
    volume = vm.recon(np.round(65535 * np.exp(-SINOGRAM)).astype("u2"), flat=np.full(96, 65535, "u2"), arc=180)
    assert error(volume, TRUTH) < SOUND


def test_a_beam_that_saturates_the_flat_still_shows_the_sample():
    beam = 67000 - 20 * (np.arange(96) - 48) ** 2 / 4
    counts = (beam * np.exp(-SINOGRAM)).clip(0, 65535).astype("u2")
    with pytest.warns(vm.VoxelmillWarning, match="flat is saturated in 3.%"):
        assert error(vm.recon(counts, flat=beam.clip(0, 65535).astype("u2"), arc=180), TRUTH) < 1.1 * SOUND


@pytest.mark.small
@pytest.mark.filterwarnings("ignore:.*too little for fbp")
def test_values_that_are_not_finite_are_filled_in(device):
    sinogram = np.add.outer(np.arange(4.0), np.arange(7.0)).astype("f4")
    holed = sinogram.copy()
    holed[1, 2:4], holed[2, 5] = np.nan, -np.inf
    options = {"data": "attenuation", "arc": 180, "center": 3, "device": device}
    assert_near(vm.recon(holed, **options), vm.recon(sinogram, **options))


def test_phase_retrieval_does_not_spread_nan(device):
    frame = np.full((1, 9, 30), 0.5, "f4")
    frame[0, 4, 7:10], frame[0, 0, 0] = np.nan, np.inf
    assert vm.paganin(frame, 100, 20, 30, pixel_size_um=2, device=device) == pytest.approx(np.log(2), abs=1e-5)


def test_a_view_without_an_angle():
    scan = raw_scan(SINOGRAM)
    scan.scan["angles"][70] = np.nan
    with pytest.warns(vm.VoxelmillWarning, match="without an angle are left out: 70"):
        assert error(vm.recon(scan), TRUTH) < SOUND


@pytest.mark.parametrize("views", [[0], [149], [60, 61, 62]])
@pytest.mark.parametrize("content", ["dark", "zero", "flat", "half shut"])
def test_spoiled_views_are_left_out_and_named(views, content):
    scan = raw_scan(SINOGRAM)
    if content == "half shut":
        scan.data[views, :2] = 100
    else:
        scan.data[views] = 0 if content == "zero" else scan.scan[f"{content}s"][0]
    with pytest.warns(vm.VoxelmillWarning, match=f"left out: {views[0]}"):
        volume = vm.recon(scan)
    assert volume.report["views_left_out"] == views
    assert volume.report["center"] == pytest.approx(CENTER, abs=0.15)
    assert error(volume, TRUTH) < 1.15 * SOUND


def test_a_plate_seen_edge_on_is_no_spoiled_view():
    plate = [(x, 0, 1.5, 0.05) for x in range(-36, 37, 3)]
    assert vm.recon(raw_scan(chords(plate))).report["views_left_out"] == []


def test_views_can_be_left_out_by_hand():
    scan, kept = raw_scan(SINOGRAM), np.setdiff1d(np.arange(150), [3, 90])
    options = {"center": CENTER, "outliers": 0}
    fewer = vm.Image(scan.data[kept], scan=scan.scan | {"angles": HALF_TURN[kept]})
    assert np.array_equal(vm.recon(scan, leave_out=[90, 3], **options).data, vm.recon(fewer, **options).data)


@pytest.mark.parametrize(
    ("stack", "frames", "level"),
    [
        ("darks", [0], BEAM),
        ("darks", [0, 1, 2, 3, 4, 5], BEAM),
        ("darks", [9], 600),
        ("darks", [4], 0),
        ("flats", [0], 100),
        ("flats", [2, 3], 0.7 * BEAM),
    ],
)
def test_spoiled_flats_and_darks_are_left_out_and_named(stack, frames, level):
    scan = raw_scan(SINOGRAM)
    scan.scan[stack][frames] = np.random.default_rng(0).poisson(level, (4, 96))
    with pytest.warns(vm.VoxelmillWarning, match=f"{stack} .* left out: {frames[0]}"):
        volume = vm.recon(scan, normalize="none")
    assert volume.report[f"{stack}_left_out"] == frames
    assert error(volume, TRUTH) < SOUND


def test_darks_that_are_all_lit_are_refused():
    scan = raw_scan(SINOGRAM)
    scan.scan["darks"] = np.random.default_rng(5).poisson(BEAM + 100, (10, 4, 96)).astype("u2")
    with pytest.raises(vm.ArgumentError, match="no brighter than the dark"):
        vm.recon(scan)


def test_a_scan_with_the_shutter_shut_is_refused():
    scan = raw_scan(SINOGRAM)
    scan.data[:] = np.random.default_rng(5).normal(100, 2, scan.shape).round()
    with pytest.raises(vm.ArgumentError, match="no light beyond the dark"):
        vm.recon(scan)


BEAMS = {
    "fading": np.linspace(1, 0.6, 150),
    "flickering": np.random.default_rng(2).uniform(0.7, 1.2, 150),
    "exposed longer": np.full(150, 2.5),
    "exposed shorter": np.full(150, 0.5),
    "refilled": 1 - np.arange(150) % 50 / 200,
}


@pytest.mark.parametrize("name", BEAMS)
def test_the_air_tells_the_beam(name):
    volume = vm.recon(raw_scan(SINOGRAM, beam=BEAMS[name]))
    assert volume.report["normalized_by"] == "air"
    assert volume.report["beam_range"] == pytest.approx([BEAMS[name].min(), BEAMS[name].max()], rel=0.01)
    assert error(volume, TRUTH, blur=2) < 1.3 * error(vm.recon(raw_scan(SINOGRAM)), TRUTH, blur=2)


def test_a_faint_sample_that_reaches_the_edges_is_no_flicker():
    square = [(x, y, 4, 0.001) for x in range(-36, 37, 8) for y in range(-36, 37, 8)]
    assert vm.recon(raw_scan(chords(square)), center=CENTER).report["normalized_by"] == "none"


@pytest.mark.parametrize("radius", [55, 110, 200])
def test_a_sample_wider_than_the_detector_is_no_air(radius):
    assert vm.recon(raw_scan(chords([(0, 0, radius, 0.004), *WIDE[1:]]))).report["normalized_by"] == "none"


@pytest.mark.parametrize(
    ("field", "name"), [("instrument/detector/count_time", "exposed longer"), ("control/data", "flickering")]
)
def test_without_air_the_file_tells_the_beam(tmp_path, field, name):
    scan = write_nxtomo(
        tmp_path / "scan.nx", raw_scan(chords(WIDE), beam=BEAMS[name]), {field: for_all_frames(BEAMS[name], 1)}
    )
    volume = vm.recon(scan, center=CENTER)
    assert volume.report["normalized_by"] == "exposure"
    assert error(volume, vm.recon(raw_scan(chords(WIDE)), center=CENTER), blur=2) < 0.015
    assert error(vm.attenuation(scan), chords(WIDE)[:, None]) < 0.02


def test_a_monitor_of_something_else_is_passed_over(tmp_path):
    scan = raw_scan(chords(WIDE))
    monitor = for_all_frames(BEAMS["flickering"], np.median(BEAMS["flickering"]))
    volume = vm.recon(write_nxtomo(tmp_path / "scan.nx", scan, {"control/data": monitor}), center=CENTER)
    assert_near(volume.data, vm.recon(scan, center=CENTER).data, 1e-4)


@pytest.mark.parametrize("name", ["view_{0}.tif", "view_{1:04}_{2}ms.tif"])
def test_missing_files_do_not_shift_the_angles(tmp_path, name):
    scan, kept = raw_scan(SINOGRAM), np.setdiff1d(np.arange(150), [30, 31, 32, 100])
    for view in kept:
        tifffile.imwrite(tmp_path / name.format(view, 5 + 2 * view, 103 * view), scan.data[view])
    options = {"flat": scan.scan["flats"], "center": CENTER}
    exact = vm.recon(scan.data[kept], angles_deg=HALF_TURN[kept], **options)
    with pytest.warns(vm.VoxelmillWarning, match="frames may be missing"):
        frames = vm.read(tmp_path)
    assert_near(vm.recon(frames, arc=180, **options).data, exact)
    assert_near(vm.recon(frames, angles_deg=HALF_TURN, **options).data, exact)


@pytest.mark.parametrize(("x", "y", "wall"), [(0, 0, 2), (1, 0, 2), (0, 1, 2), (0, 2, 3), (3, -2, 3)])
@pytest.mark.parametrize("shape", ["tube", "wire"])
def test_stripe_removal_spares_real_rings(shape, x, y, wall):
    discs = [(x, y, 30, 0.03), (x, y, 30 - wall, -0.03)] if shape == "tube" else [(x, y, 2, 0.1), (0, 0, 35, 0.002)]
    scan = raw_scan(chords(discs), rows=1)
    untouched, spared, erased = (vm.recon(scan, **more).data[0] for more in ({"stripes": 0}, {}, {"keep_rings": False}))
    solid = drawn(discs) > 0.025
    assert spared[solid].mean() == pytest.approx(untouched[solid].mean(), rel=0.02)
    assert erased[solid].mean() < 0.96 * untouched[solid].mean()


def test_two_dead_columns_that_nearly_mirror_each_other_are_no_ring():
    sinogram = (SINOGRAM + np.random.default_rng(0).normal(0, 0.003, SINOGRAM.shape)).astype("f4")
    faulty = sinogram.copy()
    faulty[:, [28, 74]] += np.random.default_rng(1).normal(0, 0.3, (150, 2))
    assert np.abs(vm.remove_stripes(faulty, center=CENTER) - sinogram)[:, [28, 74]].max() < 0.1


def test_a_tube_is_spared_where_an_offset_detector_sees_one_side():
    discs, angles = [(0, 0, 60, 0.03), (0, 0, 57, -0.03)], np.arange(240) * 1.5
    scan = raw_scan(chords(discs, angles, center=15.3), angles, rows=1)
    assert error(vm.recon(scan, center=15.3), vm.recon(scan, center=15.3, stripes=0)) < 0.05


@pytest.mark.parametrize("fault", ["stuck", "dim", "lone column on the axis"])
def test_wide_defects_leave_no_ring(device, fault):
    sinogram = SINOGRAM.copy()
    if fault == "stuck":
        sinogram[:, 62:70] = 0.1
    else:
        sinogram[:, slice(60, 74) if fault == "dim" else 49] += 0.3
    sinogram += np.random.default_rng(0).normal(0, 0.003, sinogram.shape) * (sinogram != 0.1)
    beam = vm.ParallelBeam(HALF_TURN, 96, center=CENTER)
    cleaned = vm.remove_stripes(sinogram.astype("f4"), center=CENTER, device=device)
    assert error(vm.fbp(sinogram, beam), TRUTH) > 2 * SOUND
    assert error(vm.fbp(cleaned, beam), TRUTH) < 1.5 * SOUND


def shaded(left, right, light, penumbra):
    """The share of the beam that passes a collimator."""
    is_open = (np.arange(96) >= left) & (np.arange(96) < 96 - right)
    return light + (1 - light) * ndimage.gaussian_filter1d(1.0 * is_open, penumbra, mode="nearest")


@pytest.mark.parametrize("collimator", [(2, 2, 0.003, 0.1), (5, 0, 0.02, 1), (0, 4, 0.4, 0.7)])
def test_a_shadow_that_an_even_flat_does_not_show(device, collimator):
    counts = np.random.default_rng(0).poisson(BEAM * shaded(*collimator) * np.exp(-np.stack([SINOGRAM] * 4, 1)))
    with pytest.warns(vm.VoxelmillWarning, match="lie in a shadow"):
        volume = vm.recon(vm.Image(np.uint16(counts)), flat=BEAM, arc=180, device=device)
    assert set(np.flatnonzero(shaded(*collimator) < 0.99)) <= set(volume.report["bins_in_shadow"])
    assert volume.report["center"] == pytest.approx(CENTER, abs=0.1)
    assert error(volume, TRUTH) < SOUND


@pytest.mark.parametrize("wall", [3, 8, 30])
@pytest.mark.parametrize("radius", [48, 50, 54])
def test_a_tube_at_the_detectors_edges_is_no_shadow(wall, radius):
    tube = chords([(0, 0, radius, 0.03), (0, 0, radius - wall, -0.03)])
    volume = vm.recon(vm.Image(BEAM * np.exp(-tube)), flat=BEAM, arc=180, center=CENTER)
    assert len(volume.report["bins_in_shadow"]) == 0


def test_bins_that_the_beam_hardly_reaches_do_not_normalise_the_views():
    rng, beam = np.random.default_rng(0), BEAM * shaded(4, 0, 0.003, 0.1)
    counts = rng.poisson(beam * np.exp(-np.stack([SINOGRAM] * 8, 1)))
    volume = vm.recon(vm.Image(np.uint16(counts)), flat=np.uint16(rng.poisson(beam, (10, 8, 96))), arc=180)
    assert (volume.report["normalized_by"], len(volume.report["views_left_out"])) == ("none", 0)


def test_a_dense_core_on_an_axis_near_the_edge_is_no_shadow():
    sinogram = chords([(0, 0, 22, 0.08), (3, 1, 70, 0.002)], FULL_TURN, center=1.5)
    volume = vm.recon(vm.Image(BEAM * np.exp(-sinogram)), flat=BEAM, arc=360, center=1.5)
    assert len(volume.report["bins_in_shadow"]) == 0


def turned(discs, arc):
    return raw_scan(chords(discs, np.arange(300) * arc / 300), np.arange(300) * arc / 300)


@pytest.mark.filterwarnings("ignore:.*doubtful")
@pytest.mark.parametrize(("true", "given"), [(180, 360), (360, 180)])
def test_half_a_turn_and_a_full_one_are_not_confused(true, given):
    with pytest.raises(vm.ArgumentError, match=f"angles cover {given}°.* Give --arc {true},"):
        vm.recon(turned(ROD, true), arc=given)
    assert error(vm.recon(turned(ROD, true), arc=given, screen=False), TRUTH) > 2 * SOUND


def test_a_full_turn_that_ends_elsewhere_is_warned_of():
    with pytest.warns(vm.VoxelmillWarning, match="last view is unlike the first"):
        vm.recon(turned(ROD, 330), arc=360)


@pytest.mark.parametrize("arc", [180, 360])
@pytest.mark.parametrize("other", [(-14, -9), (-14, 9), (14, -9)], ids=["about the axis", "across", "along"])
def test_a_symmetric_sample_does_not_seem_to_have_another_arc(arc, other):
    discs = [(0, 0, 36, 0.012), (14, 9, 7, 0.012), (*other, 7, 0.012)]
    assert error(vm.recon(turned(discs, arc)), drawn(discs)) < SOUND
