"""Time whole runs from file to file beside cp, and their peak memory: files.py [FOLDER]."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import voxelmill as vm

# A child inherits its parent's peak, so a small process starts the command.
PEAK = "import resource as r, subprocess as s, sys; s.check_call(sys.argv[1:]); print(r.getrusage(-1).ru_maxrss)"
QUIET = ["--device", "cpu", "--quiet"]


def seconds(words: list[str | Path], output: Path | None = None, repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        os.sync()
        start = time.perf_counter()
        subprocess.run(words, check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - start)
        if output is not None:
            output.unlink()
    return statistics.median(times)


def main(folder: Path) -> None:
    frame = np.random.default_rng(0).integers(0, 4000, (1024, 1024), np.uint16)
    for ending in ("tif", "h5", "npy", "mrc"):
        source, target = folder / f"in.{ending}", folder / f"out.{ending}"
        vm.write(source, np.broadcast_to(frame, (500, *frame.shape)))
        copying = seconds(["cp", "--reflink=never", source, target], target)
        for job in (["convert"], ["gaussian", "--sigma", "1"]):
            taken = seconds(["voxelmill", *job, source, target, *QUIET], target)
            print(f"{job[0]}, 1 GB of {ending}: {taken:.2f} s; cp {copying:.2f} s; {copying / taken:.2f} of its rate")
        source.unlink()
    source, target = folder / "in.tif", folder / "out.tif"
    for frames, side, compression in [
        (100, 1024, "none"),
        (1000, 1024, "none"),
        (10**4, 64, "zstd"),
        (10**5, 64, "zstd"),
    ]:
        vm.write(
            source, np.broadcast_to(frame[:side, :side], (frames, side, side)), overwrite=True, compression=compression
        )
        words: list[str | Path] = ["voxelmill", "gaussian", source, target, "--sigma", "1", "--memory", "64M", *QUIET]
        taken = seconds(words, target, 3)
        peak_kb = int(subprocess.check_output([sys.executable, "-c", PEAK, *words]))
        target.unlink()
        print(f"{frames} frames of {side}², {compression}, --memory 64M: {taken:.2f} s, peak {peak_kb / 1024:.0f} MB")
    print(f"--help: {1000 * seconds(['voxelmill', '--help'], repeats=21):.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=sys.argv[1] if sys.argv[1:] else None) as scratch:
        main(Path(scratch))
