"""Time whole runs from file to file, beside cp and on a local Dask cluster: files.py [FOLDER]."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import voxelmill as vm

Words = list[str | Path]
# A child inherits its parent's peak, so a small process starts the command.
PEAK = "import resource as r, subprocess as s, sys; s.check_call(sys.argv[1:]); print(r.getrusage(-1).ru_maxrss)"
QUIET = ["--device", "cpu", "--quiet"]
FRAME = np.random.default_rng(0).integers(0, 4000, (1024, 1024), np.uint16)


def seconds(commands: list[Words], output: Path, repeats: int = 5) -> list[float]:
    """The median of each command. They take turns, so that a busy moment hits all alike."""
    times: list[list[float]] = [[] for _ in commands]
    for _ in range(repeats):
        for words, own in zip(commands, times, strict=True):
            start = time.perf_counter()
            subprocess.run(words, check=True, stdout=subprocess.DEVNULL)
            own.append(time.perf_counter() - start)
            output.unlink(missing_ok=True)
    return [statistics.median(own) for own in times]


def beside_cp(folder: Path, ending: str) -> None:
    source, target = folder / f"in.{ending}", folder / f"out.{ending}"
    vm.write(source, np.broadcast_to(FRAME, (250, *FRAME.shape)))
    jobs: list[Words] = [
        ["voxelmill", *job, source, target, *QUIET] for job in (["convert"], ["gaussian", "--sigma=1"])
    ]
    copying, *ours = seconds([["cp", "--reflink=never", source, target], *jobs], target)
    print(
        f"500 MiB of {ending}: cp {copying:.2f} s; convert and gaussian at", *(f"{copying / own:.2f}" for own in ours)
    )
    source.unlink()


def ten_times_the_frames(folder: Path, frames: int, side: int, compression: str) -> None:
    target = folder / "out.tif"
    jobs: list[Words] = []
    for count in (frames, 10 * frames):
        source = folder / f"{count}.tif"
        vm.write(source, np.broadcast_to(FRAME[:side, :side], (count, side, side)), compression=compression)
        jobs.append(["voxelmill", "gaussian", source, target, "--sigma=1", "--memory=64M", *QUIET])
    few, many = seconds(jobs, target, 3)
    peak_mb = int(subprocess.check_output([sys.executable, "-c", PEAK, *jobs[1]])) / 1024
    print(f"{10 * frames} frames of {side}², {compression}: {many / few:.1f} times a tenth; {peak_mb:.0f} MB under 64M")
    for path in folder.glob("*.tif"):
        path.unlink()


def on_workers(folder: Path) -> None:
    vm.write(folder / "in.tif", np.broadcast_to(FRAME, (64, *FRAME.shape)))
    (folder / "r.toml").write_text('[[step]]\nop = "bilateral"\nradius = 7\nsigma_space = 3\nsigma_range = 500\n')
    for workers in (1, 2):
        options = [f"--workers={workers}", "--threads=1", "--device=cpu", "--overwrite"]
        print(f"{workers} workers of one thread: ", end="", flush=True)
        words = [sys.executable, "-m", "voxelmill.dask", "r.toml", "in.tif", "out.zarr", *options]
        subprocess.run(words, cwd=folder, stderr=sys.stdout, check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=sys.argv[1] if sys.argv[1:] else None) as scratch:
        for name in ("tif", "h5", "npy", "mrc"):
            beside_cp(Path(scratch), name)
        ten_times_the_frames(Path(scratch), 100, 1024, "none")
        ten_times_the_frames(Path(scratch), 10_000, 64, "zstd")
        print(f"--help: {1000 * seconds([['voxelmill', '--help']], Path(scratch, 'none'), 21)[0]:.0f} ms")
        on_workers(Path(scratch))
