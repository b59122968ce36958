"""The grid, the type and the unit that were asked for."""

import numpy as np
import pytest

import voxelmill as vm
from support.machine import command
from support.samples import noise
from support.scans import (
    CENTER,
    FULL_TURN,
    HALF_TURN,
    ROD,
    ball_views,
    ball_volume,
    balls,
    centred,
    chords,
    drawn,
    error,
    raw_scan,
    rod_views,
)
from support.tomography import assert_near

PLAIN = {"arc": 180, "data": "attenuation", "center": CENTER}
SINOGRAM = chords(ROD).astype("f4")


@pytest.mark.parametrize("method", ["sart", "sirt", "cgls", "tv"])
def test_a_region_is_the_middle_of_the_whole(method):
    whole, region = (
        vm.recon(SINOGRAM, method=method, iterations=5, **PLAIN, **more)
        for more in ({}, {"size": (20, 30), "pixel_size": 1})
    )
    assert error(region, whole[38:58, 33:63]) < 0.02


def test_a_sample_wider_than_the_detector_keeps_its_value():
    discs = [(0, 0, 90, 0.006), *ROD[1:], (60, 20, 9, 0.005)]
    inside = np.hypot(centred(96), centred(96)[:, None]) < 42
    wide, tight = (
        vm.recon(chords(discs).astype("f4"), method="cgls", iterations=12, **PLAIN, **more)
        for more in ({}, {"solve_size": 96})
    )
    assert error(wide[inside], drawn(discs)[inside]) < min(0.2, error(tight[inside], drawn(discs)[inside]) / 2)


def test_a_rod_taller_than_the_cone():
    beam = vm.ConeBeam(FULL_TURN[::4], 24, 32, source_axis=70, axis_detector=0, center=15.5)
    volume = vm.recon(
        rod_views([(0, 0, 12, 0.02)], beam), geometry=beam, data="attenuation", method="sirt", iterations=20
    )
    assert volume.shape == (24, 32, 32)
    means = volume[:, 10:22, 10:22].mean((1, 2))
    assert means == pytest.approx(0.02, rel=0.05)


@pytest.mark.parametrize("cone", [{}, {"source_axis": 900, "axis_detector": 0, "direction": "given", "lean_deg": 0}])
def test_coarse_pixels_average(cone):
    views = np.random.default_rng(0).normal(0, 1, (60, 16 if cone else 1, 64)).astype("f4")
    fine, coarse = (
        vm.recon(views, arc=360, data="attenuation", center=31.5, screen=False, size=n, **cone) for n in (64, 16)
    )
    assert coarse.std() < (0.11 if cone else 0.22) * fine.std()


@pytest.mark.parametrize("factor", [2, 5])
def test_a_binned_scan_keeps_its_values_and_its_centre(factor):
    scan = raw_scan(SINOGRAM, rows=10)
    scan.voxel_size_um = {"X": 3, "Y": 3}
    volume, size = vm.recon(scan, bin=factor), 96 // factor
    assert (volume.shape, volume.voxel_size_um) == ((10 // factor, size, size), dict.fromkeys("XYZ", 3 * factor))
    assert volume.report["center"] == pytest.approx(CENTER, abs=0.1 * factor)
    exact = drawn(ROD, size * factor).reshape(size, factor, size, factor).mean((1, 3))
    assert error(volume, exact) < 0.06 + 0.02 * factor
    assert_near(vm.recon(scan, bin=factor, center=volume.report["center"]).data, volume.data)


def test_counts_are_no_transmission():
    with pytest.raises(vm.ArgumentError, match="data is transmission, but its values are counts"):
        vm.recon(raw_scan(SINOGRAM).data, arc=180, data="transmission")


@pytest.mark.parametrize(("dose", "mean_removed"), [(2000, False), (8, False), (2000, True)])
def test_a_tilt_series_needs_no_options(tmp_path, dose, mean_removed):
    angles, spheres = np.arange(-60, 61, 3.0), balls(25, 60, 8, 4)
    ice = 0.5 / np.cos(np.radians(angles))[:, None, None]
    counts = (
        np.random.default_rng(0)
        .poisson(dose * np.exp(-(1 if dose > 10 else 4) * ball_views(spheres, angles, 12, 64) - ice))
        .astype("f4")
    )
    vm.write(tmp_path / "series.mrc", counts - mean_removed * counts.mean((1, 2), keepdims=True))
    np.savetxt(tmp_path / "series.tlt", angles)
    for options in ({}, {"method": "sirt", "iterations": 10}):
        volume = vm.recon(vm.open(tmp_path / "series.mrc"), size=(24, 64), **options)
        assert np.corrcoef(volume.data.ravel(), ball_volume(spheres, (12, 24, 64)).ravel())[0, 1] > (
            0.65 if dose > 10 else 0.3
        )


@pytest.mark.parametrize(("dtype", "ending"), [("uint8", "tif"), ("uint16", "h5"), ("uint16", "zarr")])
def test_integers_record_their_range_and_unit(tmp_path, dtype, ending):
    np.save(tmp_path / "scan.npy", SINOGRAM)
    words = ("--arc", 180, "--data", "attenuation", "--center", CENTER, "--bin-size", 2, "--unit", "um")
    command(
        "recon", tmp_path / "scan.npy", tmp_path / f"out.{ending}", *words, "--dtype", dtype, "--value-unit", "1/cm"
    )
    volume, exact = (
        vm.read(tmp_path / f"out.{ending}"),
        vm.fbp(SINOGRAM, vm.ParallelBeam(HALF_TURN, 96, center=CENTER)) * 5000,
    )
    (low, high), top = volume.value_range, np.iinfo(dtype).max
    assert (volume.dtype, volume.value_unit, volume.data.min(), volume.data.max()) == (dtype, "1/cm", 0, top)
    assert np.abs(low + volume.data / top * (high - low) - exact).max() < 0.52 * (high - low) / top


@pytest.mark.small
@pytest.mark.filterwarnings("ignore:.*too little for fbp")
def test_a_given_range_counts_what_it_clips(device):
    options = {"arc": 180, "data": "attenuation", "center": 3, "device": device}
    exact = np.round((vm.recon(noise((4, 7)), **options) + 0.1) / 0.4 * 255)
    volume = vm.recon(vm.Image(noise((4, 7))), dtype="uint8", value_range=(-0.1, 0.3), **options)
    assert np.array_equal(volume.data, exact.clip(0, 255))
    assert volume.report["clipped_voxels"] == np.sum(exact != exact.clip(0, 255)) > 0


@pytest.mark.filterwarnings("ignore:.*too little for fbp")
def test_a_found_range_holds_a_dense_grain_between_the_sampled_slices():
    angles = np.arange(8) * 22.5
    views = np.repeat(chords(ROD, angles)[:, None], 40, 1).astype("f4")
    views[:, 16] += chords([(10, 5, 2, 1)], angles)
    volume = vm.recon(vm.Image(views), **PLAIN, size=480, pixel_size=0.2, dtype="uint8", lean_deg=0)
    assert volume.report["clipped_voxels"] == 0
    assert volume.data[16].max() > 220
