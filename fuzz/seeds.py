"""Small valid inputs for each family of parsers to start from."""

import gzip
import io
import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin
import mrcfile
import numcodecs
import numpy as np
import PIL.Image
import tifffile
import zarr

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import instruments

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.files import edf_bytes

STACK = np.arange(3 * 6 * 8, dtype=np.uint16).reshape(3, 6, 8)
RGB = np.moveaxis(STACK, 0, 2).astype(np.uint8)


def written(save: Callable[..., object], *arguments: Any, **options: Any) -> bytes:
    buffer = io.BytesIO()
    save(buffer, *arguments, **options)
    return buffer.getvalue()


def tiff() -> Iterator[bytes]:
    cases: list[dict[str, Any]] = [
        {"metadata": None},
        {"bigtiff": True, "byteorder": ">", "metadata": {"axes": "ZYX"}},
        {"imagej": True, "truncate": True, "resolution": (2, 3), "metadata": {"unit": "nm", "spacing": 2}},
        {"ome": True, "metadata": {"axes": "ZYX", "PhysicalSizeX": 0.5}},
        {"tile": (16, 16), "compression": "lzw", "predictor": True},
        {"bitspersample": 12, "rowsperstrip": 4},
        {"compression": "packbits", "photometric": "rgb", "planarconfig": "separate"},
    ]
    for options in cases:
        yield written(tifffile.imwrite, STACK, **{"photometric": "minisblack", **options})
    yield written(tifffile.imwrite, RGB, compression="jpeg")


def arrays() -> Iterator[bytes]:
    yield from (written(save, STACK.T) for save in (np.save, np.savez))
    yield written(np.savez_compressed, STACK, np.arange(3))
    yield from (pack(edf_bytes(STACK[:2], "PSize_1 = 1 mm ;")) for pack in (bytes, gzip.compress))
    with tempfile.TemporaryDirectory() as folder:
        mrcfile.write(f"{folder}/a", STACK, voxel_size=2)
        yield Path(folder, "a").read_bytes()
    exif = PIL.Image.Exif()
    exif[274] = 6
    yield written(PIL.Image.fromarray(RGB).save, "JPEG", exif=exif)
    yield written(PIL.Image.fromarray(RGB).quantize(5).save, "PNG")


def stores() -> Iterator[bytes]:
    level = {"path": "0", "coordinateTransformations": [{"scale": [1, 2]}]}
    image = {"multiscales": [{"axes": [{"name": "y", "unit": "nm"}, "x"], "datasets": [level]}]}
    note = {"voxelmill": {"order": [1, 0], "axes": "XY", "voxel_size_um": {"X": 1}}}
    cases: list[dict[str, Any]] = [
        {"zarr_format": 2, "order": "F", "compressors": None, "fill_value": np.nan},
        {"zarr_format": 2, "compressors": numcodecs.LZ4(), "filters": [numcodecs.Shuffle(4)]},
        {"compressors": None, "filters": [zarr.codecs.TransposeCodec(order=(1, 0))], "dimension_names": ["y", "x"]},
        {"shards": (4, 8)},
    ]
    for options in cases:
        with tempfile.TemporaryDirectory() as folder:
            zarr.create_array(folder, data=STACK[0].astype("f4"), chunks=(4, 4), **options)
            names = (".zarray", "0.0") if "zarr_format" in options else ("zarr.json", "c/0/0")
            array = json.loads(Path(folder, names[0]).read_text())
            for group in (image | note if "zarr_format" in options else {"attributes": {"ome": image}}, {}):
                yield f"{json.dumps(group)}\n{json.dumps(array)}\n".encode() + Path(folder, names[1]).read_bytes()


def codecs() -> Iterator[bytes]:
    # By their numbers in codecs.hpp.
    filters = {
        0: {"compression": "gzip"},
        2: hdf5plugin.Zstd(),
        3: hdf5plugin.Blosc(),
        4: {"compression": "lzf"},
        6: hdf5plugin.LZ4(nbytes=100),
        7: hdf5plugin.Bitshuffle(cname="none"),
        8: hdf5plugin.Bitshuffle(nelems=64),
        9: hdf5plugin.Bitshuffle(cname="zstd"),
        10: {"shuffle": True},
        12: {"fletcher32": True},
    }
    with h5py.File(io.BytesIO(), "w") as file:
        for number, options in filters.items():
            dataset = file.create_dataset(str(number), data=STACK // 9, chunks=STACK.shape, **options)
            yield bytes([number, 2, 0]) + dataset.id.read_direct_chunk((0, 0, 0))[1]


def text() -> Iterator[bytes]:
    recipe = 'version = 1\n[input]\naxes = "ZYX"\n[[step]]\nop = "warp"\nmatrix = [[1, 0.5], [2, 3]]\nfill = 1.5\n'
    shapes = {"axis": "I", "frame_shape": [6, 8], "canvas_shape": [6, 8], "origin": [0, 0]}
    frame = {"matrix": np.eye(3).tolist(), "ok": True, "method": "sift", "reason": "", "inliers": 9, "residual_px": 0.1}
    yield json.dumps({"format": "voxelmill-transforms", "version": 1, **shapes, "frames": [frame]}).encode()
    entries = ",".join(f"m{row}{column}" for row in range(3) for column in range(3))
    rest = "ok,method,inliers,residual_px,uncertainty_px,reason,axis,rows,columns,canvas_rows,canvas_columns"
    row = '0,1,0,0,0,1,0,0,0,1,1,"a",0,0,0,"",I,6,8,6,8,0,0,1'
    yield f"frame,{entries},{rest},origin_x,origin_y,version\n{row}".encode()
    for content in (recipe, '# a\nn;theta (rad)\r\n1;"2,5"\r\n2;−3°\r\n', "0,0\n1,5\n", "1.5, 2e3 // b"):
        yield from (content.encode(encoding) for encoding in ("utf-8", "utf-16", "utf-32"))


def vendors() -> Iterator[bytes]:
    data = np.arange(2 * 3 * 4 * 5, dtype=np.uint16).reshape(2, 3, 4, 5)
    about = (
        '<Information><Image><Dimensions><Channels><Channel Name="a"/></Channels></Dimensions></Image></Information>'
    )
    for compression in ("plain", "zstd1"):
        blocks = [(data[m, z], {"M": m, "Z": z, "X": 4 * m}) for m, z in np.ndindex(2, 2)]
        yield instruments.czi(blocks, about, compression)
    places = {"eType": 2, "uLoopPars": {"Points": [{"dPosX": 1.0}]}, "pItemValid": b"\1"}
    loops = [{"eType": 1, "uLoopPars": {"uiCount": 2}}, places]
    picture = {"sPicturePlanes": {"uiCount": 5, "sPlaneNew": {"a0": {"sDescription": "a"}}}}
    for deflate in (False, True):
        yield instruments.nd2(data, loops, picture, deflate, name_bytes=0)
    yield instruments.lif([("a", data, "TCYX", "")])
    for version in (3, 4):
        yield instruments.dm(data[0], [("eV", 1), ("nm", 2), ("nm", 2)], version)
    yield instruments.txrm(data[0], data[0, 0].astype(np.float32))
    with tempfile.TemporaryDirectory() as folder:
        instruments.write_lsm(
            Path(folder, "a.lsm"), (1, 2, 2, 4, 5), lambda plane: data.tobytes()[:80], first_pixel=2048
        )
        yield Path(folder, "a.lsm").read_bytes()


FAMILIES = {"tiff": tiff, "vendors": vendors, "arrays": arrays, "zarr": stores, "codecs": codecs, "text": text}
