import numpy as np
import pytest

import voxelmill as vm
from support.scans import error, for_all_frames, raw_scan, write_nxtomo
from support.tomography import BALLS, assert_near, ball_depth, ball_scan, orbit

TURN, SPIRAL, FAR = np.arange(72) * 5.0, np.arange(240) * 5.0, (90, 30)
CONE = {"source_axis": 90, "axis_detector": 30, "data": "attenuation"}
GRID = {"size": (24, 40, 40), "pixel_size": 1}
TRUTH = np.clip(ball_depth(BALLS, GRID["size"]) + 0.5, 0, 1)


def rise(angles, pitch):
    return pitch * np.abs(angles - angles[0]) / 360 - pitch * np.ptp(angles) / 720


def recon(beam, angles, **options):
    return vm.recon(vm.Image(ball_scan(BALLS, beam)), angles_deg=angles, **GRID | options)


@pytest.mark.parametrize("method", [{}, {"method": "sart", "subsets": 40, "iterations": 2}])
def test_a_helix_needs_only_its_pitch(method):
    volume = recon(
        orbit(SPIRAL, 20, 64, FAR, aside=2.3, heights=rise(SPIRAL, 16)), SPIRAL % 360, pitch=16, **CONE, **method
    )
    assert volume.report["center"] == pytest.approx(31.5 - 2.3, abs=0.2)
    assert error(volume.data, TRUTH, 1) < 0.08


@pytest.mark.parametrize(("turning", "pitch"), [(1, -16), (-1, 16), (-1, -16)])
def test_the_way_that_a_helix_winds_is_found(turning, pitch):
    volume = recon(orbit(turning * SPIRAL, 20, 64, FAR, heights=rise(SPIRAL, pitch)), SPIRAL, pitch=16, **CONE)
    assert (volume.report["pitch"], volume.report["direction"]) == (pitch, "given" if turning > 0 else "reversed")
    assert error(volume.data, TRUTH, 1) < 0.08


def test_a_file_s_translations_make_a_helix(tmp_path):
    views = 0.05 * ball_scan(BALLS, orbit(SPIRAL, 14, 48, heights=rise(SPIRAL, 16)))
    um = {"units": "um"}
    fields = {"sample/x_pixel_size": (2, um), "sample/y_translation": (for_all_frames(2 * rise(SPIRAL, 16)), um)}
    volume = vm.recon(write_nxtomo(tmp_path / "scan.nx", raw_scan(views, SPIRAL), fields), **GRID)
    assert volume.voxel_size_um == pytest.approx(dict.fromkeys("ZYX", 2))
    assert error(volume.data, 0.05 * TRUTH, 1) < 0.1


@pytest.mark.parametrize("stated", [30, -30])
def test_a_laminography_needs_only_its_angle(stated):
    beam = orbit(TURN, 48, 48, elevation=30, aside=-1.6)
    volume = recon(beam, TURN, laminography_deg=stated, data="attenuation")
    assert volume.report["center"] == pytest.approx(23.5 + 1.6, abs=0.15)
    assert volume.report["laminography_deg"] == 30
    assert error(volume.data, vm.fbp(ball_scan(BALLS, beam), beam, **GRID), 1) < 0.03


@pytest.mark.parametrize(
    ("option", "turn"), [("slant_deg", (-15, 0, 0)), ("lean_deg", (0, -7, 0)), ("tilt_deg", (0, 0, 20))]
)
def test_each_turn_of_the_detector_has_its_sign(tmp_path, option, turn):
    beam, degrees = orbit(TURN, 40, 64, FAR, turn=turn), float(np.abs(turn).max())
    scan = ball_scan(BALLS, beam)
    exact = vm.fbp(scan, beam, **GRID)
    assert error(recon(beam, TURN, center=31.5, **CONE, **{"lean_deg": 0, option: degrees}).data, exact, 1) < 0.01
    (tmp_path / "cone.toml").write_text(
        f"version = 1\narc = 360\nsource_axis = 90\naxis_detector = 30\n{option} = {degrees}\n"
    )
    assert_near(
        vm.backproject(scan, tmp_path / "cone.toml", size=(5, 6, 7)),
        vm.backproject(scan, beam, size=(5, 6, 7), pixel_size=48 / 7),
        1e-4,
    )


def test_vectors_come_as_an_object_or_a_table(tmp_path):
    beam = orbit(TURN, 41, 65, FAR, aside=2, turn=(4, 5, 6))
    scan = vm.Image(ball_scan(BALLS, beam))
    options = {"data": "attenuation", "leave_out": [3], "unit": "mm", **GRID}
    volume = vm.recon(scan, geometry=beam, **options)
    assert (volume.report["beam"], volume.voxel_size_um["X"]) == ("vector", pytest.approx(1000))
    assert error(volume.data, TRUTH, 1) < 0.08
    assert error(vm.recon(scan, geometry=beam, bin=2, **options).data, TRUTH, 1) < 0.12
    np.savetxt(tmp_path / "views.txt", np.hstack([beam.source, beam.detector, beam.u, beam.v]))
    (tmp_path / "any.toml").write_text('version = 1\nbeam = "cone"\nvectors = "views.txt"\n')
    assert_near(vm.recon(scan, geometry=tmp_path / "any.toml", **options).data, volume.data)
    with pytest.raises(vm.ArgumentError, match="give none of them"):
        vm.recon(scan, geometry=beam, pitch=3, **options)


@pytest.mark.parametrize(("stated", "message"), [(21, "a smaller one"), (8, "a larger one")])
def test_a_pitch_that_the_views_contradict_is_refused(stated, message):
    with pytest.raises(vm.ArgumentError, match=message):
        recon(orbit(SPIRAL, 20, 64, FAR, heights=rise(SPIRAL, 16)), SPIRAL, pitch=stated, **CONE)


def test_an_angle_that_is_counted_from_the_axis_is_refused():
    beam, options = orbit(TURN, 48, 48, elevation=30), {"laminography_deg": 60, "data": "attenuation"}
    with pytest.raises(vm.ArgumentError, match="the views fit 30 far better"):
        recon(beam, TURN, **options)
    assert recon(beam, TURN, direction="given", **options).report["laminography_deg"] == 60


def test_angles_may_be_a_list():
    scan = ball_scan(BALLS, orbit(TURN, 40, 64, FAR))
    np.testing.assert_array_equal(vm.recon(scan, angles=TURN, **CONE), vm.recon(scan, angles_deg=TURN, **CONE))
    with pytest.raises(vm.ArgumentError, match="looks like radians"):
        vm.recon(scan, angles=np.radians(TURN), **CONE)


def test_a_pitch_that_leaves_gaps_is_refused():
    with pytest.raises(vm.ArgumentError, match=r"pitch is 40 a turn.*unseen"):
        recon(orbit(SPIRAL, 20, 64, FAR, heights=rise(SPIRAL, 40)), SPIRAL, pitch=40, **CONE)
