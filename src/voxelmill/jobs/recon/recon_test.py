import json

import h5py
import numpy as np
import pytest
import tifffile

import voxelmill as vm
from support.machine import command
from support.tomography import HEAD, assert_near, picture, psnr, scan

ANGLES, CENTER = np.arange(120) * 1.5, 41.3
BEAM = vm.ParallelBeam(ANGLES, 80, center=CENTER)
ROWS = np.array([0.01, 0.02, 0.015])
SINOGRAM = scan(HEAD, 35, BEAM)[:, None] * ROWS[:, None]
GAIN = 20000 * (1 + 0.2 * np.random.default_rng(0).random((3, 80)))


def counts(transmission):
    return np.round(100 + GAIN * transmission).astype(np.uint16)


FRAMES, FLATS, DARKS = counts(np.exp(-SINOGRAM)), counts(np.ones((2, 1, 1))), counts(np.zeros((2, 1, 1)))


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def recon(*words):
    report = json.loads(command("recon", *words[:1], "volume.tif", *words[1:], "--json", "--overwrite").stdout)
    return vm.read("volume.tif"), report


def assert_is_the_sample(volume, rows=ROWS):
    best = psnr(vm.fbp(SINOGRAM[:, 0] / ROWS[0], BEAM), picture(HEAD, 35, 80))
    assert volume.shape == (len(rows), 80, 80)
    for image, scale in zip(np.asarray(volume), rows, strict=True):
        assert psnr(image / scale, picture(HEAD, 35, 80)) > best - 1


def write_exchange(theta=ANGLES, unit=None, flats=FLATS):
    with h5py.File("scan.h5", "w") as file:
        for name, data in (("data", FRAMES), ("data_white", flats), ("data_dark", DARKS), ("theta", theta)):
            if data is not None:
                file[f"exchange/{name}"] = data
        if unit:
            file["exchange/theta"].attrs["units"] = unit
        file["measurement/instrument/detector/actual_pixel_size_x"] = 1.5e-3
        file["measurement/instrument/detector/actual_pixel_size_x"].attrs["units"] = "mm"


def write_nxtomo(file, entry="entry"):
    """The beam fades by a third. There are flats at both ends, a spoilt frame, and two alignment frames."""
    fading = counts(np.exp(-SINOGRAM) * (1 - (np.arange(120) + 0.5) / 360)[:, None, None])
    runs = [
        (2, DARKS),
        (1, FLATS),
        (0, fading[:50]),
        (3, FLATS[:1]),
        (0, fading[50:]),
        (1, counts(np.full((2, 1, 1), 2 / 3))),
        (-1, FRAMES[:2]),
    ]
    keys, group = np.concatenate([[key] * len(frames) for key, frames in runs]), file.create_group(entry)
    group["definition"] = "NXtomo"
    group["instrument/detector/data"] = np.concatenate([frames for _, frames in runs])
    group["instrument/detector/image_key"], group["instrument/detector/image_key_control"] = keys.clip(0), keys
    angles = np.zeros(len(keys))
    angles[keys == 0] = np.radians(ANGLES)
    for name, value, unit in (
        ("sample/rotation_angle", angles, "rad"),
        ("instrument/detector/x_pixel_size", 2e-6, "m"),
        ("instrument/detector/distance", 0.03, "m"),
        ("instrument/beam/incident_energy", 20000, "eV"),
    ):
        group[name] = value
        group[name].attrs["units"] = unit


def test_data_exchange_with_no_options(device):
    write_exchange()
    volume, report = recon("scan.h5", "--device", device)
    assert_is_the_sample(volume)
    assert report["center"] == pytest.approx(CENTER, abs=0.1)
    assert (volume.axes, volume.voxel_size_um) == ("ZYX", pytest.approx({"X": 1.5, "Y": 1.5, "Z": 1.5}))


def test_data_exchange_stored_as_sinograms():
    with h5py.File("scan.h5", "w") as file:
        file["exchange/data"], file["exchange/data_white"] = FRAMES.swapaxes(0, 1), FLATS[0]
        file["exchange/data"].attrs["axes"] = "y:theta:x"
        file["exchange/data_dark"], file["exchange/theta"] = DARKS, ANGLES
    assert_is_the_sample(recon("scan.h5")[0])


def test_nxtomo_with_keys_and_a_fading_beam():
    with h5py.File("scan.nxs", "w") as file:
        write_nxtomo(file, "entry1/tomo_entry")
    volume = recon("scan.nxs", "--center", CENTER, "--stripes", 0)[0]
    assert_near(volume.data, vm.fbp(SINOGRAM, BEAM), 2e-3)
    assert volume.voxel_size_um == pytest.approx({"X": 2, "Y": 2, "Z": 2})


def test_one_of_several_entries_must_be_chosen():
    with h5py.File("scan.nxs", "w") as file:
        write_nxtomo(file, "first")
        write_nxtomo(file, "second")
    assert "/first, /second" in command("recon", "scan.nxs", "out.tif", status=1).stderr
    assert_is_the_sample(recon("scan.nxs", "--dataset", "second")[0])


def test_phase_retrieval_takes_its_settings_from_the_file(device):
    with h5py.File("scan.nxs", "w") as file:
        write_nxtomo(file)
    volume = recon("scan.nxs", "--center", CENTER, "--stripes", 0, "--delta-beta", 100, "--device", device)[0]
    assert_near(volume.data, vm.fbp(vm.paganin(np.exp(-SINOGRAM), 100, 20, 30, pixel_size_um=2), BEAM), 2e-3)


def test_a_folder_of_tiffs(tmp_path):
    (tmp_path / "scan").mkdir()
    for view, frame in enumerate(FRAMES):
        tifffile.imwrite(f"scan/view_{view}.tif", frame)
    tifffile.imwrite("flat.tif", FLATS)
    tifffile.imwrite("dark.tif", DARKS[0])
    np.savetxt("angles.txt", ANGLES)
    references = ("--flat", "flat.tif", "--dark", "dark.tif")
    volume = recon("scan", *references, "--angles", "angles.txt")[0]
    assert_is_the_sample(volume)
    assert np.array_equal(recon("scan", *references, "--arc", 178.5, "--include-end")[0].data, volume.data)


def test_one_sinogram_with_open_beam_at_its_side():
    np.save("sinogram.npy", np.round(30000 * np.exp(-SINOGRAM[:, 0])).astype(np.uint16))
    assert_is_the_sample(recon("sinogram.npy", "--arc", 180, "--open-beam", "0,5")[0].data[None], ROWS[:1])


def test_line_integrals_are_recognised_with_a_warning():
    with pytest.warns(vm.VoxelmillWarning, match="taken as attenuation"):
        assert_is_the_sample(vm.recon(SINOGRAM, angles_deg=ANGLES))


def test_a_cone_from_a_geometry_file(tmp_path):
    beam = vm.ConeBeam(2 * ANGLES, 20, 64, source_axis=60, axis_detector=30, bin_size=0.15, center=33.4)
    sinogram = scan(HEAD, 3, beam)
    np.save("scan.npy", sinogram)
    (tmp_path / "setup").mkdir()
    np.savetxt("setup/angles.txt", 2 * ANGLES)
    (tmp_path / "setup/cone.toml").write_text(
        'version = 1\nangles = "angles.txt"\nsource_axis = 60\naxis_detector = 99\nbin_size = 0.15\nunit = "mm"\n'
    )
    words = ("scan.npy", "--data", "attenuation", "--geometry", "setup/cone.toml", "--axis-detector", 30)
    assert recon(*words)[1]["center"] == pytest.approx(33.4, abs=0.1)
    volume = recon(*words, "--center", 33.4)[0]
    assert_near(volume.data, vm.fbp(sinogram, beam, pixel_size=0.1))
    assert volume.voxel_size_um == pytest.approx({"X": 100, "Y": 100, "Z": 100})
    assert_near(recon(*words, "--sweep", "32.4,34", "--slices", 3)[0].data[2], volume.data[3], 1e-4)


def test_an_offset_scan_fits_its_field_of_view():
    beam = vm.ParallelBeam(np.arange(240) * 1.5, 64, center=15.5)
    volume = vm.recon(scan(HEAD, 50, beam), arc=360, data="attenuation", center=15.5)
    assert psnr(volume, picture(HEAD, 50, 64, 1.5)) > 27


def test_slices_and_a_sweep_of_centres():
    write_exchange()
    whole = recon("scan.h5", "--center", CENTER)[0].data
    some = recon("scan.h5", "--center", CENTER, "--slices", "0:3:2")[0]
    assert np.array_equal(some.data, whole[::2])
    assert some.voxel_size_um["Z"] == pytest.approx(3)
    stack, report = recon("scan.h5", "--sweep", "40.3,42.3")
    assert report["centers"] == pytest.approx([40.3, 40.8, 41.3, 41.8, 42.3])
    assert_near(stack.data[2], whole[1])


@pytest.mark.parametrize("method", ["sart", "sirt", "cgls", "tv"])
def test_iterative_methods_report_residuals(method):
    stack = np.tile(SINOGRAM, (1, 5, 1))
    np.save("scan.npy", stack)
    words = ("--arc", 180, "--data", "attenuation", "--center", CENTER, "--method", method, "--iterations", 3)
    volume, report = recon("scan.npy", *words, "--memory", "2500K", "--device", "cpu")
    residuals = []
    count = {"sweeps" if method == "sart" else "iterations": 3}
    assert_near(
        volume.data, getattr(vm, method)(stack, BEAM, **count, callback=lambda _, value: residuals.append(value))
    )
    assert report["residuals"] == pytest.approx(residuals, 1e-4)


@pytest.mark.parametrize(
    "phase", [{}, {"delta_beta": 100, "energy_kev": 20, "distance_mm": 30, "bin_size": 2, "unit": "um"}]
)
def test_slabs_equal_the_whole(device, phase):
    frames = np.tile(FRAMES, (1, 11, 1)) + np.arange(33, dtype=np.uint16)[:, None]
    options = {"flat": np.tile(FLATS, (1, 11, 1)), "arc": 180, "device": device, **phase}
    assert np.array_equal(vm.recon(frames, **options, memory="3M"), vm.recon(frames, **options))


@pytest.mark.parametrize(
    ("contents", "words", "message"),
    [
        ({"theta": ANGLES[:-1]}, [], "119 angles, but the scan has 120 projections"),
        ({"theta": None}, [], "no angles"),
        ({"theta": np.radians(ANGLES), "unit": "degrees"}, [], "looks like radians"),
        ({"unit": "turns"}, [], "in 'turns'"),
        ({"flats": None}, [], "no flats"),
        ({"flats": DARKS}, [], "no brighter than the dark"),
        ({}, ["--iterations", 5], "method fbp does not take it"),
        ({}, ["--slices", "2:9"], "within 0:3"),
        ({}, ["--source-axis", 500], "needs both"),
        ({}, ["--geometry", "bad.toml"], "bad.toml, line 2"),
        ({}, ["--delta-beta", 100], "energy_kev is missing"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(tmp_path, contents, words, message):
    write_exchange(**contents)
    (tmp_path / "bad.toml").write_text("center = 3\nsource_axle = 5\n")
    assert message in command("recon", "scan.h5", "out.tif", *words, status=2).stderr
    assert not (tmp_path / "out.tif").exists()


def test_radians_can_be_declared():
    write_exchange(np.radians(ANGLES))
    assert_is_the_sample(recon("scan.h5", "--angle-unit", "rad")[0])


def test_a_link_to_absent_frames_is_named():
    with h5py.File("scan.nxs", "w") as file:
        write_nxtomo(file)
        del file["entry/instrument/detector/data"]
        file["entry/instrument/detector/data"] = h5py.ExternalLink("frames-7.hdf", "data")
    assert "frames-7.hdf" in command("recon", "scan.nxs", "out.tif", status=1).stderr


def test_a_limited_arc_is_warned_of():
    np.save("scan.npy", SINOGRAM[:40])
    warnings = recon("scan.npy", "--arc", 60, "--data", "attenuation")[1]["warnings"]
    assert "cover 60°" in warnings[0]
    assert "centre cannot be found" in warnings[1]
