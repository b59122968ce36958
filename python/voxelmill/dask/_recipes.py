"""A recipe on a cluster. Workers read and write storage themselves; only the places of tiles travel."""

import contextlib
import fcntl
import functools
import hashlib
import os
import pickle
import shutil
import socket
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import distributed

from .. import _files, _native
from .._call import Memory, make_call
from .._errors import ArgumentError, FileError, VoxelmillWarning, warn
from .._pipeline import Pipeline
from ._workers import device_here


@dataclass(frozen=True)
class Work:
    """One run, as every worker is told of it."""

    pipeline: bytes
    source: str
    draft: Path
    directory: str
    overwrite: bool
    running: tuple[str, Memory, int | None]
    name: str = field(default_factory=lambda: uuid.uuid4().hex)


@functools.lru_cache(maxsize=1)
def _store(work: Work) -> tuple[_native.SharedRun, _native.Call]:
    """Opens the input, and prepares the steps, once in each worker."""
    # A recipe's relative paths are the client's.
    os.chdir(work.directory)
    call = make_call(device_here(work.running[0]), *work.running[1:])
    stage = (
        pickle.loads(work.pipeline)
        ._build(writing={"overwrite": work.overwrite})
        .on_file(os.fsencode(work.source), call)
    )
    return _native.SharedRun(stage, os.fsencode(work.draft)), call


def _on_store(arguments: Sequence[Any], method: str, work: Work) -> tuple[Any, list[str]]:
    """Calls a method of this worker's store. Returns its result, and the warnings that the client must hear."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", VoxelmillWarning)
        store, call = _store(work)
        result = getattr(store, method)(*arguments, call)
    return result, [str(warning.message) for warning in caught if warning.category is VoxelmillWarning]


def _forget_store() -> None:
    _store.cache_clear()


def _fingerprint(pipeline: Pipeline, source: str) -> str:
    """Changes with the release, the steps, and the size or time of the input and of any file that a step names."""
    return hashlib.sha256(pickle.dumps(pipeline._steps) + repr(pipeline._state(source)).encode()).hexdigest()


@contextlib.contextmanager
def _resumed(target: Path, fingerprint: str) -> Iterator[Path]:
    """The draft of an earlier run of the same work, or else an empty one. It is kept unless the run succeeds."""
    folder = target.with_name(f".{target.name}.resume")
    folder.mkdir(0o700, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FileError(f"another run is writing {target}") from None
        except OSError:
            pass  # This file system has no locks.
        draft = folder / fingerprint
        # The lock may not reach another host, whose run may still be alive.
        for record in folder.glob("*.host"):
            if record.stem != fingerprint and record.read_text() == socket.gethostname():
                shutil.rmtree(record.with_suffix(""), ignore_errors=True)
                record.unlink()
        draft.with_suffix(".host").write_text(socket.gethostname())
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
    reports: bool = True,
    device: str = "auto",
    memory: Memory = None,
    threads: int | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> tuple[int, int]:
    """Run a pipeline from a file into OME-Zarr on a cluster whose workers all see both paths.

    The output appears only when it is whole. A rerun after a failure computes only the unfinished tiles.

    Args:
        client: The current one if not given.
        reports: Let the steps write their side files. They give their verdicts either way.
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
    heard: set[str] = set()

    def result_of(future: Any) -> Any:
        result, messages = future.result()
        for message in set(messages) - heard:
            heard.add(message)
            warn(message)
        return result

    with _resumed(output, fingerprint) as draft:
        work = Work(pickle.dumps(pipeline), source, draft, os.getcwd(), overwrite, (device, memory, threads))
        result_of(client.submit(_on_store, (os.fsencode(output),), "check_output", work, pure=False))
        places, total = result_of(client.submit(_on_store, (), "unfinished", work, pure=False))
        futures = client.map(_on_store, places, method="compute", work=work, pure=False)
        try:
            for done, future in enumerate(distributed.as_completed(futures, loop=client.loop), total - len(places) + 1):
                # A finished tile is on disk. Were its future kept, a lost worker would make Dask compute it again.
                result_of(future)
                future.release()
                if progress is not None:
                    progress(done, total)
            if result_of(client.submit(_on_store, (), "unfinished", work, pure=False))[0]:
                raise FileError(f"finished tiles have vanished from {draft}; is another run writing {output}?")
            result_of(client.submit(_on_store, (), "finish", work, pure=False))
            # Each worker has opened the files at a time of its own.
            if _fingerprint(pipeline, source) != fingerprint:
                raise FileError(f"{source}, or a file that a step reads, was changed during the run; run again")
            result_of(client.submit(_on_store, (reports,), "report", work, pure=False))
        finally:
            client.cancel(futures)
            client.run(_forget_store, on_error="ignore")
        for scrap in [*draft.rglob(".*.part"), *draft.rglob(".*.owner")]:
            scrap.unlink()
        _native.ZarrTarget(os.fsencode(output), overwrite).commit_from(os.fsencode(draft))
    return len(places), total
