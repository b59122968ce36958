"""Checks that the tests of file formats share."""

import numpy as np
import pytest


def assert_image(image, data, axes, voxel_size_um=None):
    np.testing.assert_array_equal(image.data, data, strict=True)
    assert image.axes == axes
    assert image.voxel_size_um == pytest.approx(voxel_size_um or {}, rel=1e-6)


def cut(path, share):
    """Truncate a file, as an interrupted copy does."""
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * share)])


def edf_bytes(frames, extra=""):
    """An ESRF data file, with a header for each frame."""
    kind = {"uint16": "UnsignedShort", "int32": "SignedLong", "float32": "FloatValue"}[frames.dtype.name]
    order = "HighByteFirst" if frames.dtype.byteorder == ">" else "LowByteFirst"
    _, height, width = frames.shape
    text = f"{{\nByteOrder = {order} ;\nDataType = {kind} ;\nDim_1 = {width} ;\nDim_2 = {height} ;\n"
    header = f"{text}Size = {frames[0].nbytes} ;\n{extra}".ljust(510) + "}\n"
    return b"".join(header.encode() + frame.tobytes() for frame in frames)
