"""Other packages' calls for the same jobs. Each function gives nothing if its package is not installed."""

import importlib
import importlib.util
from functools import partial
from typing import Any

import numpy as np
from job import Call, Place


def installed(name: str) -> Any:
    return importlib.import_module(name) if importlib.util.find_spec(name) else None


def silx_align(frames: Any) -> dict[str, Call]:
    if not installed("silx"):
        return {}
    aligner = importlib.import_module("silx.image.sift").LinearAlign(frames[0].astype(np.float32))
    return {"silx": lambda: [aligner.align(frame.astype(np.float32)) for frame in frames]}


def suite2p_align(place: Place, frames: Any, nonrigid: bool) -> dict[str, Call]:
    """To a template that is given, so the time to build one is not counted."""
    if not installed("suite2p"):
        return {}
    register = importlib.import_module("suite2p.registration.register").register_frames
    device = importlib.import_module("torch").device(place.device if place.cupy else "cpu")
    movie = frames.astype(np.int16)
    return {"suite2p": partial(register, movie, movie[0], np.empty_like(movie), nonrigid=nonrigid, device=device)}


def bm3d_denoise(counts: Any) -> dict[str, Call]:
    """After Anscombe's transform, with the noise given."""
    package = installed("bm3d")
    return {"bm3d": lambda: package.bm3d(2 * np.sqrt(counts + 0.375), 1.0)} if package else {}


def clesperanto_deskew(volume: Any, angle_deg: float, pixel_size_um: float, step_um: float) -> dict[str, Call]:
    """Along y and rotated, with the volume on its OpenCL device."""
    package = installed("pyclesperanto")
    if not package:
        return {}
    package.wait_for_kernel_to_finish(True)
    sizes = {"voxel_size_x": pixel_size_um, "voxel_size_y": pixel_size_um, "voxel_size_z": step_um}
    return {"pyclesperanto": partial(package.deskew_y, package.push(volume), angle=angle_deg, **sizes)}


def astra_cone(place: Place, beam: Any, volume: Any, views: Any) -> tuple[dict[str, Call], dict[str, Call]]:
    """Its projector and its backprojector, on arrays that are on the card."""
    astra = installed("astra") if place.cupy else None
    if not astra:
        return {}, {}
    detector = (beam.bin_size, beam.bin_size, beam.rows, beam.bins)
    scan = astra.create_proj_geom("cone", *detector, np.radians(beam.angles_deg), beam.source_axis, beam.axis_detector)
    projector = astra.create_projector("cuda3d", scan, astra.create_vol_geom(*volume.shape[1:], len(volume)))
    by_rows, result = place.cupy.ascontiguousarray(views.swapaxes(0, 1)), volume.copy()
    return (
        {"ASTRA": partial(astra.projector3d.direct_FP, projector, volume, out=by_rows.copy())},
        {"ASTRA": partial(astra.projector3d.direct_BP, projector, by_rows, out=result)},
    )
