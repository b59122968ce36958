"""The plugin in a real window."""

import time
from pathlib import Path

import napari
import numpy as np
import pytest
from qtpy.QtCore import Qt, QTimer
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QFileDialog

import voxelmill as vm
from support.machine import command
from support.mosaics import mosaic
from support.specimens import cells, noisy, write_scan


@pytest.fixture
def viewer(screenshot):
    viewer = napari.Viewer()
    viewer.window.resize(1400, 850)
    yield viewer
    viewer.close()


@pytest.fixture
def widget(viewer):
    return viewer.window.add_plugin_dock_widget("voxelmill", "Operations")[1]


def wait_until(condition, seconds=30):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end
        QApplication.processEvents()
        time.sleep(0.005)


def click(button):
    QTest.mouseClick(button, Qt.MouseButton.LeftButton)


def run(widget, operation, **options):
    widget.operation.setCurrentText(operation)
    for name, text in options.items():
        QTest.keyClicks(widget.form.fields[name], text)
    click(widget.run_button)
    wait_until(widget.run_button.isEnabled)


def previews(viewer):
    return [layer for layer in viewer.layers if layer.name.startswith("preview")]


def test_from_a_file_through_previews_and_steps_to_a_recipe(viewer, widget, screenshot, monkeypatch):
    data = noisy(cells((5, 300, 360)).swapaxes(0, 1), 20)
    about = {"channel_names": ["nuclei", "fibres"], "channel_colors": ["#ff00ff", "#00ff00"]}
    vm.write("cells.ome.tif", vm.Image(data, "ZCYX", {"Z": 2, "Y": 0.3, "X": 0.3}, origin_um={"X": 40}, **about))
    nuclei, _ = viewer.open("cells.ome.tif", plugin="voxelmill")
    assert (nuclei.name, list(nuclei.scale), list(nuclei.translate)) == (
        "cells.ome.tif: nuclei",
        [2, 0.3, 0.3],
        [0, 0, 40],
    )
    assert nuclei.colormap.colors[-1].tolist() == [1, 0, 1, 1]
    assert not isinstance(nuclei.data, np.ndarray)
    viewer.screenshot(screenshot("napari_opened"), canvas_only=False, flash=False)

    widget.operation.setCurrentText("gaussian")
    QTest.keyClicks(widget.form.fields["sigma"], "2")
    widget.previews.setChecked(True)
    for plane in (1, 3):
        viewer.dims.set_current_step(0, plane)
        want = vm.gaussian(data, sigma=2)[plane, 0]
        wait_until(lambda want=want: previews(viewer) and np.array_equal(previews(viewer)[0].data[0], want))
        assert list(previews(viewer)[0].translate) == [2 * plane, 0, 40]
        assert viewer.dims.current_step[0] == plane
    QTest.qWait(1000)
    settled = previews(viewer)[0].data
    QTest.qWait(1000)
    assert previews(viewer)[0].data is settled
    QTest.keyClicks(widget.form.fields["sigma"], "x")
    wait_until(lambda: "sigma is '2x'" in widget.message.text())
    assert previews(viewer) == []

    widget.operation.setCurrentText("denoise")
    wait_until(lambda: previews(viewer))
    viewer.screenshot(screenshot("napari_preview"), canvas_only=False, flash=False)
    run(widget, "denoise", strength="0.9")
    assert "noise of gain" in widget.message.text()
    widget.output.setText("small.zarr")
    run(widget, "bin", factor="2")
    assert (widget.steps.text(), list(viewer.layers[-1].scale)) == ("Steps so far: denoise → bin", [2, 0.6, 0.6])
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: ("recipe.toml", ""))
    click(widget.save_button)
    viewer.screenshot(screenshot("napari_steps"), canvas_only=False, flash=False)
    command("run", "recipe.toml", "cells.ome.tif", "again.npy")
    np.testing.assert_allclose(np.load("again.npy")[:, 1], viewer.layers[-1].data, atol=1e-3)


@pytest.mark.filterwarnings("ignore::voxelmill.VoxelmillWarning")
def test_a_scan_is_reconstructed_with_its_own_flats(viewer, widget, screenshot):
    write_scan("scan.h5", bins=128, rows=24)
    viewer.open("scan.h5", plugin="voxelmill")
    widget.operation.setCurrentText("recon")
    widget.previews.setChecked(True)
    wait_until(lambda: previews(viewer))
    viewer.screenshot(screenshot("napari_recon"), canvas_only=False, flash=False)
    plane = previews(viewer)[0].data[0]
    run(widget, "recon")
    assert "Warning: views without beam or without data are left out: 111" in widget.message.text()
    assert np.abs(viewer.layers[-1].data - plane).max((1, 2)).min() < 1e-6


def test_a_long_run_leaves_the_window_alive_and_can_be_cancelled(viewer, widget, screenshot):
    viewer.add_image(np.random.default_rng(0).random((600, 400, 400), np.float32))
    widget.operation.setCurrentText("bilateral")
    QTest.keyClicks(widget.form.fields["radius"], "12")
    widget.output.setText("never.tif")
    beats, timer = [], QTimer(interval=20)
    timer.timeout.connect(lambda: beats.append(time.monotonic()))
    timer.start()
    click(widget.run_button)
    wait_until(lambda: widget.bar.value() > 0 and len(beats) > 20)
    assert np.median(np.diff(beats)) < 0.1
    viewer.screenshot(screenshot("napari_running"), canvas_only=False, flash=False)
    click(widget.cancel_button)
    wait_until(lambda: list(Path().iterdir()) == [], 5)
    assert (widget.message.text(), len(viewer.layers)) == ("Cancelled", 1)


def test_every_operation_has_its_fields(viewer, widget, screenshot):
    for entry in vm.catalog():
        widget.operation.setCurrentText(entry["name"])
        assert set(widget.form.fields) == {
            option["name"] for option in entry["options"] if option["kind"] != "callback"
        }
        assert widget.form.values() == {}
    run(widget, "median")
    assert widget.message.text() == "select an image layer first"

    tiles, _, _ = mosaic((2, 3))
    viewer.add_image(tiles, name="<b>tiles</b>")
    run(widget, "statistics")
    assert str(tiles.max()) in widget.message.text()
    widget.axes.setText("MYX")
    run(widget, "stitch", grid="2, 3", overlap="0.2")
    np.testing.assert_array_equal(viewer.layers[-1].data, vm.stitch(tiles, grid=(2, 3), overlap=0.2)[0])
    widget.form.more.setChecked(True)
    QTest.qWait(200)
    viewer.screenshot(screenshot("napari_stitched"), canvas_only=False, flash=False)


def test_a_dialog_asks_for_one_of_several_arrays(viewer, screenshot):
    np.savez("two.npz", first=np.zeros((6, 5)), second=np.ones((5, 6)))

    def answer():
        dialog = QApplication.activeModalWidget()
        dialog.grab().save(screenshot("napari_dataset"))
        dialog.setTextValue("second")
        dialog.accept()

    timer = QTimer(interval=100)
    timer.timeout.connect(lambda: QApplication.activeModalWidget() and answer())
    timer.start()
    (layer,) = viewer.open("two.npz", plugin="voxelmill")
    assert (layer.name, layer.data.shape) == ("two.npz second", (5, 6))


def test_a_large_frame_opens_in_levels_and_previews_what_is_in_view(viewer, widget):
    frame = np.uint8(np.add.outer(np.arange(2500) // 20, np.arange(9000) // 80))
    vm.write("slide.zarr", frame)
    (layer,) = viewer.open("slide.zarr", plugin="voxelmill")
    assert [level.shape for level in layer.data] == [(2500, 9000), (1250, 4500), (625, 2250)]
    widget.operation.setCurrentText("invert")
    widget.previews.setChecked(True)
    wait_until(lambda: previews(viewer))
    y, x = np.int64(previews(viewer)[0].translate)
    np.testing.assert_array_equal(previews(viewer)[0].data, 255 - frame[y : y + 2048, x : x + 2048])
    assert abs(x + 1024 - 4500) < 100
