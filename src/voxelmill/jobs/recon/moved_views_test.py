import numpy as np
import pytest

import voxelmill as vm
from support.scans import ball_views, ball_volume, balls, error
from support.tomography import assert_near

HALF, FULL, TILTS = np.arange(60) * 3.0, np.arange(72) * 5.0, np.arange(-60, 61, 3.0)
BALLS = balls(9, 14, 14, 6)


def jumps(angles, deviation):
    """As (views, 2), without what would only move the whole sample."""
    moves = np.random.default_rng(1).normal(0, deviation, (len(angles), 2))
    waves = np.column_stack([np.cos(np.radians(angles)), np.sin(np.radians(angles)), np.ones(len(angles))])
    return moves - waves @ np.linalg.lstsq(waves, moves)[0]


def views(angles, moves, spheres=BALLS, rows=32, **pose):
    return vm.Image(
        np.float32(ball_views(spheres, angles, rows, 64, bins_aside=moves[:, 0], rows_aside=moves[:, 1], **pose))
    )


def test_shifts_come_from_a_table_or_a_list(tmp_path):
    moves, options = (
        np.rint(jumps(HALF, 1.5)),
        {"arc": 180, "data": "attenuation", "center": 31.5, "leave_out": [7], "screen": False},
    )
    still = vm.recon(views(HALF, 0 * moves), **options).data
    np.savetxt(tmp_path / "shifts.csv", moves, delimiter=",", header="bins,rows", comments="")
    assert_near(vm.recon(views(HALF, moves), shifts=tmp_path / "shifts.csv", **options).data, still, 1e-4)
    np.savetxt(tmp_path / "shifts.csv", moves[:, ::-1], delimiter=";", header="Shift Y (px);Shift X (px)", comments="")
    assert_near(vm.recon(views(HALF, moves), shifts=tmp_path / "shifts.csv", **options).data, still, 1e-4)
    assert_near(vm.recon(views(HALF, moves), shifts_px=moves, **options).data, still, 1e-4)
    with pytest.raises(vm.ArgumentError, match="shifts for 59 views, but the scan has 60"):
        vm.recon(views(HALF, moves), shifts_px=moves[1:], **options)


@pytest.mark.parametrize(("angles", "source", "deviation"), [(HALF, 1e6, 2), (FULL, 120, 2), (HALF, 1e6, 0)])
def test_jumps_are_found(angles, source, deviation):
    moves, cone = jumps(angles, deviation), {"source_axis": source, "axis_detector": 0} if source < 1e6 else {}
    scan = views(angles, moves, source=source)
    scan.data += np.float32(np.random.default_rng(2).normal(0, 0.01, scan.shape))
    volume = vm.recon(scan, angles_deg=angles, data="attenuation", align_views=True, **cone)
    found = np.array(volume.report["shifts_px"]) + np.array([volume.report["center"] - 31.5, 0])
    assert np.sqrt(np.mean((found - moves) ** 2)) < 0.12
    assert error(volume.data, ball_volume(BALLS, volume.shape), 1) < 0.15


@pytest.mark.parametrize("lean_deg", [8, -80])
def test_a_tilt_series_finds_its_axis(lean_deg):
    spheres, moves = balls(90, 70, 6, 44), jumps(TILTS, 1.5)
    scan = views(TILTS, moves, spheres, 64, lean_deg=lean_deg)
    scan.data = np.random.default_rng(2).poisson(3000 * np.exp(-scan.data)).astype(np.uint16)
    options = {"angles_deg": TILTS, "data": "tilt-series", "size": (20, 64), "method": "sart"}
    volume = vm.recon(scan, align_views=True, **options)
    assert volume.report["lean_deg"] == pytest.approx(lean_deg, abs=0.7)
    found = {name: volume.report[name] for name in ("shifts_px", "center", "lean_deg")}
    assert_near(vm.recon(scan, **found, **options).data, volume.data, 1e-4)
    best = vm.recon(scan, shifts_px=moves, lean_deg=lean_deg, **options)
    middle = np.s_[12:-12, :, 12:-12]
    assert np.corrcoef(volume.data[middle].ravel(), best.data[middle].ravel())[0, 1] > 0.9


def test_views_of_noise_are_refused():
    scan = np.random.default_rng(0).normal(0, 1, (16, 16, 32)).astype(np.float32)
    with pytest.raises(vm.ResultError, match="cannot be aligned"):
        vm.recon(scan, arc=180, data="attenuation", center=15.5, align_views=True)
