"""Time each job beside the peers that are installed, after checking its output. Prints a Markdown table."""

import argparse
import importlib
import sys
from functools import partial
from typing import Any

import numpy as np
from image_jobs import feature_jobs, filter_jobs
from job import Call, median_ms
from lightsheet_jobs import lightsheet_jobs
from tomo_jobs import tomo_jobs

import voxelmill as vm

SUBJECTS = {"filters": filter_jobs, "features": feature_jobs, "lightsheet": lightsheet_jobs, "tomography": tomo_jobs}


def copy_rate(xp: Any, wait: Call) -> str:
    block = xp.arange(2**27 if xp is not np else 2**25, dtype=float)
    return f"{2e-6 * block.nbytes / median_ms(partial(xp.copyto, block.copy(), block), wait):,.0f} GB/s"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", nargs="*", metavar="SUBJECT", help=f"any of {', '.join(SUBJECTS)}; all by default")
    parser.add_argument("--device", default=vm.auto_device()[0])
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    if unknown := set(arguments.subjects) - set(SUBJECTS):
        parser.error(f"there is no subject {min(unknown)}")
    device = arguments.device
    xp: Any = importlib.import_module("cupy") if device.startswith("cuda") else np
    wait: Call = xp.cuda.Device().synchronize if xp is not np else lambda: None
    name = next(info.name for info in vm.devices() if info.id.startswith(device))
    print(
        f"{name} ({device}); a copy reads plus writes {copy_rate(xp, wait)}\n\n| Job | ms | Peers, ms |\n|---|---|---|"
    )
    wrong = 0
    for subject in arguments.subjects or SUBJECTS:
        for job in SUBJECTS[subject](device, xp):
            try:
                job.check(job.ours())
            except AssertionError as error:
                print(f"| {job.name} | wrong result | {' '.join(str(error).split())[:200]} |")
                wrong += 1
                continue
            ours = median_ms(job.ours, wait) / job.count
            peers = [
                f"{peer} {median_ms(call, wait) / job.count:.3g}"
                for peer, call in job.peers.items()
                if not arguments.no_peers
            ]
            print(f"| {job.name} | {ours:.3g} | {'; '.join(peers)} |", flush=True)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
