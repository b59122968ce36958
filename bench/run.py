"""Time each job beside the peers that are installed, after checking its output. Prints a Markdown table."""

import argparse
import sys
from functools import partial

import numpy as np
from denoise_jobs import denoise_jobs
from image_jobs import feature_jobs, filter_jobs
from job import Place, median_ms
from lightsheet_jobs import lightsheet_jobs
from motion_jobs import motion_jobs
from pixel_jobs import pixel_jobs
from scan_jobs import scan_jobs
from tomo_jobs import tomo_jobs

import voxelmill as vm

SUBJECTS = {
    "filters": filter_jobs,
    "pixels": pixel_jobs,
    "features": feature_jobs,
    "motion": motion_jobs,
    "denoise": denoise_jobs,
    "lightsheet": lightsheet_jobs,
    "tomography": tomo_jobs,
    "scans": scan_jobs,
}


def copy_rate(place: Place) -> str:
    if place.device.startswith("opencl"):
        return ""
    library = place.cupy or np
    block = library.arange(2**27 if place.on_card else 2**25, dtype=float)
    milliseconds = median_ms(partial(library.copyto, block.copy(), block), place.wait)
    return f"; a copy reads plus writes {2e-6 * block.nbytes / milliseconds:,.0f} GB/s"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", nargs="*", metavar="SUBJECT", help=f"any of {', '.join(SUBJECTS)}; all by default")
    parser.add_argument("--device", default=vm.auto_device()[0])
    parser.add_argument("--folder", default="/dev/shm", help="where scans are written; 20 GB on a GPU")
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    if unknown := set(arguments.subjects) - set(SUBJECTS):
        parser.error(f"there is no subject {min(unknown)}")
    place = Place(arguments.device, arguments.folder)
    print(f"{place.info.name} ({place.device}){copy_rate(place)}\n\n| Job | ms | Peers, ms |\n|---|---|---|")
    wrong = 0
    for subject in arguments.subjects or SUBJECTS:
        for job in SUBJECTS[subject](place):
            try:
                result = job.ours()
                job.check(result.numpy() if isinstance(result, vm.DeviceArray) else result)
                del result
            except AssertionError as error:
                print(f"| {job.name} | wrong result | {' '.join(str(error).split())[:200]} |")
                wrong += 1
                continue
            ours = median_ms(job.ours, place.wait, job.tidy) / job.count
            peers = [
                f"{peer} {median_ms(call, place.wait, job.tidy) / job.count:.3g}"
                for peer, call in job.peers.items()
                if not arguments.no_peers
            ]
            print(f"| {job.name} | {ours:,.4g} | {'; '.join(peers)} |", flush=True)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
