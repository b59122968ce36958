"""The parts of the napari plugin that need no window. tests/screens has the rest."""

import threading
import types

import numpy as np
import pytest

import voxelmill as vm
from support.samples import noise
from voxelmill._call import make_call
from voxelmill.napari import _reader, _work
from voxelmill.napari._reader import get_reader, opened
from voxelmill.napari._source import source_of


def layers_in(path):
    return get_reader(str(path))(str(path))


def test_a_file_opens_lazily_with_its_scale_channels_and_colours(tmp_path):
    data = noise((2, 3, 2, 20, 30), np.uint16)
    image = vm.Image(
        data, "TZCYX", {"Z": 2, "Y": 0.5, "X": 0.5}, 10, ["a", "b"], {"X": 7}, channel_colors=["#ff0000"] * 2
    )
    vm.write(tmp_path / "in.zarr", image)
    _, (second, about, _) = layers_in(tmp_path / "in.zarr")
    assert not isinstance(second, np.ndarray)
    np.testing.assert_array_equal(second, data[:, :, 1])
    assert (about["name"], about["colormap"], about["axis_labels"]) == ("in.zarr: b", "#ff0000", list("TZYX"))
    assert (about["scale"], about["translate"]) == ([10, 2, 0.5, 0.5], [0, 0, 0, 7])


def test_colour_comes_last_and_a_long_frame_gets_levels(tmp_path):
    data = noise((3, 4, 5000), np.uint8)
    vm.write(tmp_path / "in.h5", vm.Image(data, "SYX"))
    ((levels, about, _),) = layers_in(tmp_path / "in.h5")
    assert about["rgb"]
    np.testing.assert_array_equal(levels[0], np.moveaxis(data, 0, 2))
    np.testing.assert_allclose(levels[1], np.moveaxis(data.reshape(3, 2, 2, 2500, 2).mean((2, 4)), 0, 2), atol=0.5)


def test_other_texts_and_folders_are_left_to_other_plugins(tmp_path):
    (tmp_path / "notes.txt").write_text("notes")
    assert (get_reader(str(tmp_path / "notes.txt")), get_reader(str(tmp_path))) == (None, None)


def test_the_steps_make_a_recipe_that_gives_the_same(tmp_path):
    data, other = noise((4, 20, 30)), tmp_path / 'it\'s "µ" \\.npy'
    np.save(tmp_path / "in.npy", data)
    np.save(other, data[0])
    source = opened(str(tmp_path / "in.npy")).with_axes("ZYX")
    for step in [
        ("subtract", {"other": str(other)}),
        ("gaussian", {"sigma": [1, 2, 2.5], "volume": True}),
        ("pad", {"before": [1], "fill": float("nan")}),
    ]:
        source, _ = _work.run(source, step, "", make_call("cpu"))
    (tmp_path / "recipe.toml").write_text(source.recipe(), "utf-8")
    again = vm.Pipeline.load(tmp_path / "recipe.toml").open(tmp_path / "in.npy", device="cpu")
    np.testing.assert_array_equal(again, source.image.data)
    assert again.axes == "ZYX"


def test_one_of_several_arrays_is_asked_for_and_goes_into_the_recipe(tmp_path, monkeypatch):
    np.savez(tmp_path / "in.npz", first=np.zeros((4, 4)), second=np.ones((4, 4)))
    monkeypatch.setattr(_reader, "ask_for_dataset", lambda question: "second" * ("second" in question))
    source, _ = _work.run(opened(str(tmp_path / "in.npz")), ("flip", {}), str(tmp_path / "out.tif"), make_call("cpu"))
    np.testing.assert_array_equal(source.image, np.ones((4, 4)))
    assert 'dataset = "second"' in source.recipe()


def test_a_preview_is_the_visible_plane_of_the_result():
    data = noise((6, 20, 30))
    layer = types.SimpleNamespace(
        metadata={}, ndim=3, scale=(2, 1, 1), translate=(0, 0, 0), multiscale=False, data=data
    )
    call = make_call("cpu")
    stage = _work.stage_of(source_of(layer), ("bin", {"factor": 2}), call)
    part, place = _work.visible_part(stage, "ZYX", _work.Sight({0: 0.5, 1: 0.25, 2: 0.5}, (0, 2)), call)
    np.testing.assert_array_equal(part.data, vm.bin(data, factor=2)[:, 2:3])
    assert (place["scale"], place["translate"]) == ([2, 2, 2], [0, 4.5, 0.5])


def test_another_thread_can_cancel():
    layer = types.SimpleNamespace(metadata={}, ndim=2, scale=(1, 1), translate=(0, 0), multiscale=False)
    layer.data, call = noise((3000, 3000)), make_call("cpu")
    threading.Timer(0.1, call.cancel).start()
    with pytest.raises(vm.Error, match="stop"):
        _work.run(source_of(layer), ("bilateral", {"radius": 64, "sigma_range": 1}), "", call)
