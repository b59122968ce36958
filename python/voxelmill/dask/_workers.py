"""Which device a worker computes on."""

import functools

import distributed

from .._devices import devices


def gpus() -> list[str]:
    """The usable GPUs of this process: CUDA's, or if there are none, OpenCL's."""
    usable = [device.id for device in devices() if device.is_gpu and not device.problem]
    return [name for name in usable if name.startswith("cuda")] or usable


def device_here(asked: str) -> str:
    """`asked`, unless that leaves the choice: the workers of a host then take its GPUs in the order of their names."""
    if asked not in ("auto", "cuda"):
        return asked
    try:
        worker = distributed.get_worker()
    except ValueError:
        return asked
    return _own_gpu(worker.address) or asked


@functools.cache
def _own_gpu(address: str) -> str:
    found = gpus()
    if len(found) <= 1:
        return "".join(found)
    client = distributed.get_client()
    workers = client.run_on_scheduler(
        lambda dask_scheduler: {key: (state.host, str(state.name)) for key, state in dask_scheduler.workers.items()}
    )
    neighbours = sorted(name for host, name in workers.values() if host == workers[address][0])
    return found[neighbours.index(workers[address][1]) % len(found)]
