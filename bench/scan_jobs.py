"""recon with no options from file to file, flush included, beside dd writing and flushing as many bytes."""

import os
import shutil
import subprocess
import tempfile
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from job import Job, Place, close

import voxelmill as vm

PHASE = "--delta-beta 200 --energy-kev 25 --distance-mm 100 --bin-size 1 --unit um"
LINES = {
    "plain HDF5 to TIFF": "plain.h5 out.tif",
    "from a gzip chunk for each view": "gzip.h5 out.tif",
    "the same under --memory {memory}": "gzip.h5 out.tif --memory {memory}",
    "to OME-Zarr": "plain.h5 out.zarr",
    "to Zstandard TIFF": "plain.h5 out.tif --compression zstd",
    "with phase retrieval": f"plain.h5 out.tif {PHASE}",
}


def write_scans(folder: Path, views: int, rows: int, bins: int) -> None:
    """Of a rod whose attenuation is 1 / bins."""
    rng, across = np.random.default_rng(0), np.arange(bins) - 0.508 * bins
    light = 3000 * np.exp(-2 * np.sqrt(np.maximum((0.4 * bins) ** 2 - across**2, 0)) / bins)
    frames = rng.poisson(light, (16, rows, bins)).astype(np.uint16)
    packed = [zlib.compress(frame.tobytes(), 1) for frame in frames]
    for name, options in (("plain", {}), ("gzip", {"chunks": (1, rows, bins), "compression": "gzip"})):
        with h5py.File(folder / f"{name}.h5", "w") as file:
            data = file.create_dataset("exchange/data", (views, rows, bins), np.uint16, **options)
            for view in range(views):
                if options:
                    data.id.write_direct_chunk((view, 0, 0), packed[view % 16])
                else:
                    data[view] = frames[view % 16]
            file["exchange/data_white"] = rng.poisson(3000, (10, rows, bins)).astype(np.uint16)
            file["exchange/theta"] = np.arange(views) * 180 / views


def remove(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def reconstruct(folder: Path, line: str, device: str, is_first_run: bool = False) -> Path:
    with tempfile.TemporaryDirectory() as cache:
        environment = {"XDG_CACHE_HOME": cache, "CUDA_CACHE_DISABLE": "1"} if is_first_run else {}
        words = ["voxelmill", "recon", *line.split(), "--quiet", "--device", device]
        subprocess.run(words, cwd=folder, env=os.environ | environment, check=True)
    return folder / line.split()[1]


def check_rod(bins: int, output: Path) -> None:
    middle = slice(bins // 2 - 40, bins // 2 + 40)
    close(bins * vm.read(output).data[:, middle, middle].mean(), 1, 0.05)


def scan_jobs(place: Place) -> Iterator[Job]:
    views, rows, bins, memory = (1800, 512, 2048, "8G") if place.on_card else (450, 128, 512, "128M")
    with tempfile.TemporaryDirectory(dir=place.folder) as name:
        folder = Path(name)
        write_scans(folder, views, rows, bins)
        writing = ["dd", "if=/dev/zero", "of=out.dd", f"bs={4 * bins * bins}", f"count={rows}", "conv=fsync"]
        peers = {"dd": partial(subprocess.run, [*writing, "status=none"], cwd=folder, check=True)}

        def tidy() -> None:
            for output in folder.glob("out.*"):
                remove(output)

        jobs = [(title, line, False) for title, line in LINES.items()]
        for title, line, is_first_run in [*jobs, ("with no kernel cached", "plain.h5 out.tif", True)]:
            tidy()
            yield Job(
                f"recon of {views} views of {rows}x{bins}, {title.format(memory=memory)}",
                partial(reconstruct, folder, line.format(memory=memory), place.device, is_first_run),
                partial(check_rod, bins),
                peers if title == "plain HDF5 to TIFF" else {},
                tidy=tidy,
            )
