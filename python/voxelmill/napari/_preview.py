"""The layers that show a step's result for the visible plane."""

from typing import Any

import numpy as np

from .. import _native
from . import _work
from ._layers import LayerData, layers_of, shown_axes
from ._source import Source, Step

MARK = "voxelmill preview"


def sight_of(viewer: Any, layer: Any, source: Source) -> _work.Sight:
    axes = shown_axes(source.image)
    if len(axes) != layer.ndim:
        # The user has named axes as channels or colours, which the layer shows as dimensions.
        axes = list(range(layer.ndim))
    hidden = viewer.dims.ndim - layer.ndim
    displayed = [dimension - hidden for dimension in viewer.dims.displayed[-2:] if dimension >= hidden]
    lengths = np.array([source.image.shape[axis] for axis in axes])
    places = (np.round(layer.world_to_data(viewer.dims.point)) + 0.5) / lengths
    in_view = (layer.corner_pixels.mean(0) + 0.5) / layer.level_shapes[layer.data_level][: layer.ndim]
    places[displayed] = in_view[displayed]
    return _work.Sight(dict(zip(axes, places.tolist(), strict=True)), tuple(axes[each] for each in displayed))


class Preview:
    def __init__(self, viewer: Any) -> None:
        self._viewer = viewer
        self._stage: tuple[Any, _native.Lazy] | None = None

    def compute(self, key: Any, source: Source, step: Step, sight: _work.Sight, call: _native.Call) -> list[LayerData]:
        """On the worker's thread. While `key` stays the same, what the step has measured is kept."""
        kept = self._stage
        if kept is None or kept[0] != key:
            kept = self._stage = key, _work.stage_of(source, step, call)
        part, place = _work.visible_part(kept[1], source.image.axes, sight, call)
        layers = layers_of(Source(part), "preview")
        return [(data, about | place | {"metadata": {MARK: True}}, kind) for data, about, kind in layers]

    @property
    def layers(self) -> list[Any]:
        return [layer for layer in self._viewer.layers if MARK in layer.metadata]

    def show(self, layers: list[LayerData]) -> None:
        viewer, dims = self._viewer, self._viewer.dims
        for data, about, _ in layers:
            # It belongs to the plane in view, wherever the result's own coordinates would put it.
            for dimension in range(-min(len(about["scale"]), dims.ndim), 0):
                if data.shape[dimension - about["rgb"]] == 1 and dims.ndim + dimension not in dims.displayed[-2:]:
                    about["translate"][dimension] = dims.point[dimension]
                    about["scale"][dimension] = dims.range[dimension].step
        old = self.layers
        if [(layer.data.shape, layer.data.dtype) for layer in old] == [(data.shape, data.dtype) for data, *_ in layers]:
            for layer, (data, about, _) in zip(old, layers, strict=True):
                layer.scale, layer.translate, layer.data = about["scale"], about["translate"], data
                if "contrast_limits" in about:
                    layer.contrast_limits = about["contrast_limits"]
            return
        selected = viewer.layers.selection.active
        self.remove()
        for data, about, _ in layers:
            viewer.add_image(data, **about)
        if selected in viewer.layers:
            viewer.layers.selection.active = selected

    def remove(self) -> None:
        for layer in self.layers:
            self._viewer.layers.remove(layer)

    def forget(self) -> None:
        self._stage = None
