"""Run points on a dask.distributed cluster."""

import logging
import multiprocessing
import pickle
import re
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from archsim.errors import InputError, SimulationError
from archsim.sweeps.bundles import Bundle, Bundler, unpack
from archsim.sweeps.plans import Plan
from archsim.sweeps.points import Backend, Outcome, PointRunner, Step
from archsim.sweeps.pool import WorkerPool
from archsim.sweeps.resuming import code_hashes, plug_in_hashes, text_hash

SECONDS_TO_CONNECT = 4
SECONDS_FOR_A_WORKER = 30
MIN_CAPACITY = 64  # enough to occupy workers that join later
_ADDRESS = re.compile(r"(\w+://)?([\w.-]+|\[[\w:.]+\]):\d{1,5}")
_worker_lock = threading.Lock()


@contextmanager
def cluster(plan: Plan, address: str, jobs: int | None) -> Iterator[Backend]:
    """Run a plan's points through the scheduler at an address, at most `jobs` at once."""
    with _dask_logs_disabled(), _connect(address) as client:
        try:
            client.wait_for_workers(1, timeout=SECONDS_FOR_A_WORKER)
        except TimeoutError:
            raise InputError(f"the scheduler at {address} has no workers") from None
        _check_pythons(client)
        find_fault, task = _worker_functions()
        for worker, fault in sorted(client.run(find_fault).items()):
            if fault:
                raise InputError(f"the worker at {worker} {fault}")
        submitter = _Submitter(plan, client, task)
        capacity = jobs or max(MIN_CAPACITY, 4 * sum(client.nthreads().values()))
        yield Backend(submitter.start, submitter.finish, capacity)


def _check_pythons(client: Any) -> None:
    """Refuse a cluster on another Python, whose processes would die of a function sent to them."""
    versions = client.get_versions()
    processes = {f"the worker at {name}": found for name, found in versions["workers"].items()}
    processes["the scheduler"] = versions["scheduler"]
    ours = _minor_version(versions["client"])
    for process, found in processes.items():
        if (theirs := _minor_version(found)) != ours:
            raise InputError(f"{process} runs Python {theirs}, and this is {ours}: use one for all")


def _minor_version(versions: dict[str, Any]) -> str:
    major, minor, *_ = versions["host"]["python"].split(".")
    return f"{major}.{minor}"


@contextmanager
def _dask_logs_disabled() -> Iterator[None]:
    """Dask logs a traceback for a lost scheduler, which the sweep reports in its own words."""
    loggers = [logging.getLogger(name) for name in ("distributed.client", "distributed.utils")]
    for logger in loggers:
        logger.disabled = True
    try:
        yield
    finally:
        for logger in loggers:
            logger.disabled = False


def _connect(address: str) -> Any:
    if not _ADDRESS.fullmatch(address):
        raise InputError(f"{address!r} is not a scheduler's address, such as tcp://host:8786")
    try:
        import distributed
    except ImportError:
        raise InputError(
            "a scheduler needs dask.distributed: install archsim's cluster extra, with "
            'pip install ".[cluster]" in its folder'
        ) from None
    connect: Any = distributed.Client
    try:
        return connect(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no dask scheduler answers at {address}: {error}") from None


class _Submitter:
    """Sends each point as a task, and each file once, as a value that the tasks depend on."""

    def __init__(self, plan: Plan, client: Any, task: Callable[..., Outcome | str]) -> None:
        self._plan = plan
        self._client = client
        self._task = task
        self._bundler = Bundler()
        self._sent: dict[str, Any] = {}

    def start(self, point: int, step: Step) -> Future[Any]:
        import cloudpickle  # type: ignore[import-untyped]
        import dask.config

        scenario = self._plan.scenario(point)
        try:
            bundle = self._bundler.bundle(scenario)
        except InputError as error:
            refused = Future[Outcome]()
            refused.set_result(Outcome.of_error(error, scenario))
            return refused
        try:
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
                for path in bundle.files.keys() - self._sent.keys():
                    self._sent[path] = self._client.submit(bytes, self._bundler.contents[path])
            future: Future[Any] = self._client.submit(
                self._task,
                pickled=cloudpickle.dumps(bundle),  # a workload that is a function travels whole
                folder=text_hash(repr(sorted(bundle.files.items())))[:16],
                contents={path: self._sent[path] for path in bundle.files},
                step=step,
                pure=False,
            )
        except (Exception, CancelledError) as error:
            raise self._failure(error) from error
        return future

    def finish(self, future: Future[Outcome | str]) -> Outcome:
        from distributed import KilledWorker

        try:
            answer = future.result()
        except KilledWorker:
            _check_pythons(self._client)  # a worker may have joined since they were checked
            return Outcome("failed", {"reason": "each worker that took it up died"})
        except (Exception, CancelledError) as error:
            raise self._failure(error) from error
        if isinstance(answer, str):
            raise InputError(f"a worker that joined during the sweep {answer}")
        return answer

    def _failure(self, error: BaseException) -> SimulationError:
        cause = error if self._client.status == "running" else "its scheduler has gone"
        return SimulationError(f"the cluster could not go on with the sweep: {cause}")


def _worker_functions() -> tuple[Callable[[], str], Callable[..., Outcome | str]]:
    """Return a check of a worker, and a task that returns either an outcome or the worker's fault.

    Nested functions are pickled whole, and so can be sent where there is no archsim.
    """
    ours = code_hashes() | plug_in_hashes()

    def find_fault() -> str:
        try:
            from archsim.sweeps.resuming import code_hashes
        except ImportError:
            return "has no archsim that can run a sweep: install this one there"
        for package, theirs in code_hashes().items():
            if package in ours and ours[package] != theirs:
                return f"has a different {package}: install this one there, and restart it"
        return ""

    def task(**arguments: Any) -> Outcome | str:
        if fault := find_fault():
            return fault
        from archsim.sweeps.cluster import on_worker

        return on_worker(**arguments)

    return find_fault, task


def on_worker(pickled: bytes, folder: str, contents: dict[str, bytes], step: Step) -> Outcome:
    """Run a point in a process of its own, so that it cannot take the dask worker down with it."""
    from distributed import get_worker

    worker = get_worker()
    # Dask removes its folder at the end. Until then the same files keep their compiled kernels.
    root = Path(worker.local_directory, "archsim", folder).resolve()
    with _worker_lock:
        if not root.exists():
            unpack(contents, root)
        executors: dict[str, Any] = worker.executors  # dask calls their `shutdown` when it closes
        if "archsim" not in executors:
            multiprocessing.current_process().daemon = False  # dask's flag would forbid it children
            task = partial(_in_own_process, PointRunner(), code_hashes())
            executors["archsim"] = WorkerPool(task, "spawn")
    pool: WorkerPool = executors["archsim"]
    return pool.finish(pool.start(pickled, root, step))


def _in_own_process(
    runner: PointRunner, checked_code: dict[str, str], pickled: bytes, root: Path, step: Step
) -> Outcome:
    if code_hashes() != checked_code:
        return Outcome("refused", {"reason": "a worker's archsim has changed: restart the worker"})
    try:
        bundle: Bundle = pickle.loads(pickled)
    except ImportError as error:
        cause = f'the workers lack the module {error.name}: name a workload as "file.py:function"'
        return Outcome("refused", {"reason": cause})
    return bundle.attempt(runner, root, step)
