"""A recipe on a cluster. Workers read and write storage themselves; only the places of tiles travel."""

import contextlib
import fcntl
import functools
import glob
import hashlib
import os
import pickle
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import distributed

from .. import _files, _native
from .._call import Memory, make_call
from .._errors import ArgumentError, FileError
from .._pipeline import Pipeline
from ._workers import device_here


@dataclass(frozen=True)
class Work:
    """One run, as every worker is told of it."""

    pipeline: bytes
    source: str
    draft: Path
    directory: str
    running: tuple[str, Memory, int | None]


@functools.lru_cache(maxsize=1)
def _store(work: Work) -> tuple[_native.SharedStore, _native.Call]:
    """Opens the input, and prepares the steps, once in each worker."""
    # A recipe's relative paths are the client's.
    os.chdir(work.directory)
    call = make_call(device_here(work.running[0]), *work.running[1:])
    stage = pickle.loads(work.pipeline)._build().on_file(os.fsencode(work.source), call)
    return _native.SharedStore(stage, os.fsencode(work.draft)), call


def _unfinished(work: Work) -> tuple[list[tuple[list[int], list[int]]], int]:
    store, call = _store(work)
    return store.unfinished(call)


def _compute_tile(place: tuple[list[int], list[int]], work: Work) -> None:
    store, call = _store(work)
    store.compute(*place, call)


def _finish(work: Work) -> None:
    store, call = _store(work)
    store.finish(call)


def _fingerprint(pipeline: Pipeline, source: str) -> str:
    """Changes with the release, the steps, and the size or time of the input and of any file that a step names."""
    digest = hashlib.sha256(repr((_native.version, pipeline._recipe)).encode())
    digest.update(pickle.dumps(pipeline._steps))
    for name in (source, *pipeline._build().files):
        for root in [Path(name)] if os.path.exists(name) else map(Path, sorted(glob.glob(name))):
            for path in sorted(root.rglob("*")) if root.is_dir() else [root]:
                if path.is_file():
                    digest.update(repr((str(path), path.stat().st_size, path.stat().st_mtime_ns)).encode())
    return digest.hexdigest()


@contextlib.contextmanager
def _resumed(target: Path, fingerprint: str) -> Iterator[Path]:
    """The draft of an earlier run of the same work, or else an empty one. It is kept unless the run succeeds."""
    folder = target.with_name(f".{target.name}.resume")
    folder.mkdir(exist_ok=True)
    with (folder / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FileError(f"another run is writing {target}") from None
        except OSError:
            pass  # This file system has no locks.
        draft = folder / fingerprint
        for other in folder.iterdir():
            if other.is_dir() and other != draft:
                shutil.rmtree(other)
        draft.mkdir(exist_ok=True)
        yield draft
    shutil.rmtree(folder)


def run(
    pipeline: Pipeline,
    source: _files.Path,
    target: _files.Path,
    client: distributed.Client | None = None,
    *,
    overwrite: bool = False,
    device: str = "auto",
    memory: Memory = None,
    threads: int | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> tuple[int, int]:
    """Run a pipeline from a file into OME-Zarr on a cluster whose workers all see both paths.

    The output appears only when it is whole. A rerun after a failure computes only the unfinished tiles.

    Args:
        client: The current one if not given.
        progress: Gets the number of finished tiles, and of all tiles.

    Returns:
        The number of tiles that this run computed, and of all tiles.
    """
    client = client or distributed.get_client()
    source, output = os.path.abspath(source), Path(target).resolve()
    if output.suffix != ".zarr":
        raise ArgumentError(f"many workers can write only Zarr; end {os.fspath(target)} in .zarr")
    # Refuses an existing output before any work.
    _native.ZarrTarget(os.fsencode(output), overwrite)
    fingerprint = _fingerprint(pipeline, source)
    with _resumed(output, fingerprint) as draft:
        work = Work(pickle.dumps(pipeline), source, draft, os.getcwd(), (device, memory, threads))
        places, total = client.submit(_unfinished, work, pure=False).result()
        futures = client.map(_compute_tile, places, work=work, pure=False)
        try:
            pending = distributed.as_completed(futures, with_results=True, loop=client.loop)
            # A finished tile is on disk. Were its future kept, a lost worker would make Dask compute it again.
            for done, (future, _) in enumerate(pending, total - len(places) + 1):
                future.release()
                if progress is not None:
                    progress(done, total)
        except BaseException:
            client.cancel(futures)
            raise
        client.submit(_finish, work, pure=False).result()
        for scrap in draft.rglob(".*.part"):
            scrap.unlink()
        _native.ZarrTarget(os.fsencode(output), overwrite).commit_from(os.fsencode(draft))
    return len(places), total
