"""Run a recipe on a Dask cluster, into OME-Zarr. A rerun computes only what is unfinished."""

import argparse
import contextlib
import logging
import os
import sys
import tempfile
import time
from pathlib import Path

import distributed

from .._errors import ArgumentError, Error
from .._pipeline import Pipeline
from ._recipes import run
from ._security import private_security
from ._workers import gpus


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m voxelmill.dask", description=__doc__)
    parser.add_argument("recipe", metavar="RECIPE")
    parser.add_argument("source", metavar="IN")
    parser.add_argument("target", metavar="OUT.zarr")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--scheduler", metavar="ADDRESS", help="the scheduler; a local cluster is started if not given")
    where.add_argument("--scheduler-file", metavar="FILE", help="the file in which a scheduler wrote its address")
    where.add_argument("--workers", type=int, help="of the local cluster; one a GPU, or one for four cores")
    parser.add_argument("--device", default="auto", help="auto gives each worker of a host a GPU of its own")
    parser.add_argument("--threads", type=int, help="CPU threads of each worker")
    parser.add_argument("--memory", help="working memory of each worker, such as 2G")
    parser.add_argument("--overwrite", action="store_true", help="replace an existing output")
    parser.add_argument("--no-reports", dest="reports", action="store_false", help="write no side files")
    parser.add_argument("--quiet", action="store_true", help="print only warnings and errors")
    arguments = parser.parse_args()
    if arguments.workers is not None and arguments.workers < 1:
        parser.error("--workers must be at least 1")
    return arguments


def connect(arguments: argparse.Namespace, cleanup: contextlib.ExitStack) -> distributed.Client:
    cluster = arguments.scheduler
    if not cluster and not arguments.scheduler_file:
        cores = len(os.sched_getaffinity(0))
        workers = arguments.workers or (arguments.device != "cpu" and len(gpus())) or max(cores // 4, 1)
        arguments.threads = arguments.threads or max(cores // workers, 1)
        options = {
            "threads_per_worker": 1,
            "memory_limit": 0,
            "dashboard_address": None,
            "silence_logs": logging.CRITICAL,
            "security": private_security(Path(cleanup.enter_context(tempfile.TemporaryDirectory()))),
        }
        cluster = cleanup.enter_context(distributed.LocalCluster(n_workers=workers, host="127.0.0.1", **options))
    client: distributed.Client = cleanup.enter_context(
        distributed.Client(cluster, scheduler_file=arguments.scheduler_file)
    )
    return client


def show_progress(done: int, total: int) -> None:
    print(f"\r{done} of {total} tiles" if done < total else "\r\033[K", end="", file=sys.stderr)


def main() -> int:
    arguments = parse_arguments()
    try:
        pipeline = Pipeline.load(arguments.recipe)
        with contextlib.ExitStack() as cleanup:
            client = connect(arguments, cleanup)
            started = time.perf_counter()
            options = {
                name: getattr(arguments, name) for name in ("overwrite", "reports", "device", "memory", "threads")
            }
            progress = show_progress if sys.stderr.isatty() and not arguments.quiet else None
            computed, total = run(pipeline, arguments.source, arguments.target, client, progress=progress, **options)
            seconds = time.perf_counter() - started
    except (Error, OSError, distributed.KilledWorker) as error:
        print(f"voxelmill: {error}", file=sys.stderr)
        return 2 if isinstance(error, ArgumentError) else 1
    except KeyboardInterrupt:
        print("voxelmill: stopped; run the same command to go on", file=sys.stderr)
        return 130
    if not arguments.quiet:
        print(f"{arguments.target}: computed {computed} of {total} tiles in {seconds:.1f} s", file=sys.stderr)
    return 0


if __name__ == "__main__":
    sys.exit(main())
