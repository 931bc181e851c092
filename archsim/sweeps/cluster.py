"""Run points on a dask.distributed cluster."""

import functools
import hashlib
import logging
import multiprocessing
import pickle
import re
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from archsim.errors import InputError, SimulationError
from archsim.sweeps.crews import Crew
from archsim.sweeps.executors import Executor
from archsim.sweeps.parcels import Packer, Parcel, mirrored, open_and_attempt
from archsim.sweeps.plans import Plan
from archsim.sweeps.points import Outcome, Step, setback
from archsim.sweeps.provenance import Hashes, code_hash

SECONDS_TO_CONNECT = 4
SECONDS_FOR_A_WORKER = 30
MIN_WIDTH = 64  # enough to occupy workers that join later
_ADDRESS = re.compile(r"(\w+://)?([\w.-]+|\[[\w:.]+\]):\d{1,5}")
_unpacking = threading.Lock()


@contextmanager
def cluster(plan: Plan, address: str, jobs: int | None) -> Iterator[Executor]:
    with _hushed(), _connected(address) as client:
        try:
            client.wait_for_workers(1, timeout=SECONDS_FOR_A_WORKER)
        except TimeoutError:
            raise InputError(f"the scheduler at {address} has no workers") from None
        fault_of_worker, task = _by_value()
        for worker, fault in sorted(client.run(fault_of_worker).items()):
            if fault:
                raise InputError(f"the worker at {worker} {fault}")
        post = _Post(plan, client, task)
        width = jobs or max(MIN_WIDTH, 4 * sum(client.nthreads().values()))
        yield Executor(post.submit, post.outcome, width)


@contextmanager
def _hushed() -> Iterator[None]:
    """Dask logs a traceback for a lost scheduler, which the sweep reports in its own words."""
    loggers = [logging.getLogger(name) for name in ("distributed.client", "distributed.utils")]
    for logger in loggers:
        logger.disabled = True
    try:
        yield
    finally:
        for logger in loggers:
            logger.disabled = False


def _connected(address: str) -> Any:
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


class _Post:
    """Sends each point as a task, and each file once, as a value that the tasks depend on."""

    def __init__(self, plan: Plan, client: Any, task: Callable[..., Any]) -> None:
        self.plan, self.client, self.task = plan, client, task
        self.packer = Packer()
        self.sent: dict[Path, Any] = {}
        self.read: dict[int, Hashes] = {}

    def submit(self, point: int, step: Step) -> Future[Any]:
        import dask.config

        scenario = self.plan.scenario(point)
        try:
            parcel, self.read[point] = self.packer.pack(scenario)
        except InputError as error:
            refused = Future[bytes]()
            refused.set_result(pickle.dumps(setback(error, scenario)))
            return refused
        with self._in_touch():
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
                for path in set(parcel.files) - self.sent.keys():
                    self.sent[path] = self.client.submit(bytes, self.packer.contents[path])
            hashes = {str(path): self.read[point][str(path)] for path in parcel.files}
            contents = {str(path): self.sent[path] for path in parcel.files}
            folder = hashlib.sha256(repr(sorted(hashes.items())).encode()).hexdigest()[:16]
            arguments = _pickled(parcel), folder, contents, step
            future: Future[Any] = self.client.submit(self.task, *arguments, pure=False)
        return future

    def outcome(self, point: int, future: Future[Any]) -> Outcome:
        from distributed import KilledWorker

        try:
            with self._in_touch():
                answer = future.result()
        except KilledWorker:
            return Outcome("failed", {"reason": "each worker that took it up died"})
        if isinstance(answer, str):
            raise InputError(f"a worker that joined during the sweep {answer}")
        outcome: Outcome = pickle.loads(answer)
        return outcome._replace(files=outcome.files | self.read.pop(point, {}))

    @contextmanager
    def _in_touch(self) -> Iterator[None]:
        from distributed import KilledWorker

        try:
            yield
        except KilledWorker:
            raise
        except (Exception, CancelledError) as error:
            cause = "its scheduler has gone" if self.client.status != "running" else error
            raise SimulationError(f"the cluster could not go on with the sweep: {cause}") from error


def _pickled(parcel: Parcel) -> bytes:
    """A workload that is a function travels whole."""
    import cloudpickle  # type: ignore[import-untyped]

    return bytes(cloudpickle.dumps(parcel))


def _by_value() -> tuple[Callable[[], str], Callable[..., bytes | str]]:
    """Return functions that are pickled whole, and so can be sent where there is no archsim."""
    ours = code_hash()

    def fault_of_worker() -> str:
        try:
            from archsim.sweeps.provenance import code_hash
        except ImportError:
            return "has no archsim that can run a sweep: install this one there"
        same = code_hash() == ours
        return "" if same else "has a different archsim: install this one there, and restart it"

    def point(*arguments: Any) -> bytes | str:
        if fault := fault_of_worker():
            return fault
        from archsim.sweeps.cluster import on_worker

        return on_worker(*arguments)

    return fault_of_worker, point


def on_worker(packed: bytes, folder: str, contents: dict[str, bytes], step: Step) -> bytes:
    """Run a point in a process of its own, so that it cannot take the dask worker down with it."""
    from distributed import get_worker

    # Dask removes its folder at the end. Until then the same files keep their compiled kernels.
    root = Path(get_worker().local_directory, "archsim", folder).resolve()
    with _unpacking:
        if not root.exists():
            root.parent.mkdir(exist_ok=True)
            staging = Path(tempfile.mkdtemp(dir=root.parent))
            for name, content in contents.items():
                (path := mirrored(staging, Path(name))).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
            staging.rename(root)
        crew = _crew()
    return pickle.dumps(crew.call(packed, root, step, code_hash()))


@functools.cache
def _crew() -> Crew:
    multiprocessing.current_process().daemon = False  # dask's flag would forbid it children
    return Crew(_in_own_process, "spawn")


def _in_own_process(packed: bytes, root: Path, step: Step, checked: str) -> Outcome:
    if code_hash() != checked:
        return Outcome("refused", {"reason": "a worker's archsim has changed: restart the worker"})
    try:
        parcel = pickle.loads(packed)
    except ImportError as error:
        cause = f'the workers lack the module {error.name}: name a workload as "file.py:function"'
        return Outcome("refused", {"reason": cause})
    return open_and_attempt(parcel, root, step)
