"""Run a season's tasks here or on a Dask cluster, and keep each answer the moment it is ready."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from uavlai.errors import InputError, UavlaiError
from uavlai.workflows.extract import stage
from uavlai.workflows.season.cache import Cache, Entry, file_stamp, pack, program_digest, unpack

log = logging.getLogger(__name__)

_CONNECT_SECONDS = 10
_WORKERS_DIED = "Every worker that took this task died, most often for lack of memory. Give them more."
_NOT_STARTED = "A worker could not start the task ({}). Check that uavlai is installed there."


@dataclass(frozen=True)
class Task:
    """`work(advance)` gives the answer for `key`, as long as the files keep their `stamps`.

    With `again`, the work is done even if the cache has the answer. `needs` are the keys of other answers,
    which are read only when the work starts and handed to it as `needed`.
    """

    key: str
    title: str
    work: Callable[..., Entry]
    stamps: Mapping[Path, Any]
    again: bool = False
    needs: Sequence[str] = ()


def failure_message(error: Exception) -> str:
    """Even an error that we did not foresee costs only the flight that it came from."""
    if isinstance(error, UavlaiError):
        return str(error)
    log.debug("Unexpected error", exc_info=error)
    return f"{type(error).__name__}: {error}"


def _perform(
    work: Callable[..., Entry], program: str, advance: Callable[[float], None] | None = None
) -> bytes | str:
    """The packed answer, or why there is none. This is all that a cluster's worker runs."""
    if program != program_digest():
        return "A worker of the cluster has another version of uavlai. Install the same one everywhere."
    try:
        return pack(work(advance or (lambda share: None)))
    except Exception as error:
        return failure_message(error)


@dataclass
class Runner:
    """Answers tasks from the cache, or else by doing them. `done` holds the keys that took work."""

    cache: Cache
    client: Any
    progress: Callable[[str, float], None]
    done: set[str]

    def within(self, start: float, end: float) -> "Runner":
        """The same runner, for a stage that takes the progress from one share to another."""
        return replace(self, progress=lambda stage, done: self.progress(stage, start + done * (end - start)))

    def run(
        self, tasks: Sequence[Task], part: Callable[[Entry], Entry] = lambda entry: entry
    ) -> list[Entry | str]:
        """For each task the wanted `part` of its answer, or a message that says why it failed."""
        answers: dict[str, Entry | str] = {
            task.key: part(entry) for task in tasks if not task.again and (entry := self.cache.get(task.key))
        }
        missing = [task for task in tasks if task.key not in answers]
        for task, outcome in self._on_cluster(missing) if self.client else self._here(missing):
            if changed := [path for path, stamp in task.stamps.items() if file_stamp(path) != stamp]:
                outcome = f"{changed[0]}: changed while it was being read. Run again once it is complete."
            if isinstance(outcome, bytes):
                self.cache.put(task.key, outcome)
                self.done.add(task.key)
            # Fresh answers are unpacked too, so that they cannot differ from remembered ones.
            answers[task.key] = part(unpack(outcome)) if isinstance(outcome, bytes) else outcome
        return [answers[task.key] for task in tasks]

    def _work(self, task: Task) -> Callable[..., Entry]:
        return partial(task.work, needed=list(map(self.cache.get, task.needs))) if task.needs else task.work

    def _here(self, tasks: Sequence[Task]) -> Iterator[tuple[Task, bytes | str]]:
        for rank, task in enumerate(tasks):
            advance = stage(self.progress, task.title, rank, len(tasks))
            yield task, _perform(self._work(task), program_digest(), advance)

    def _on_cluster(self, tasks: Sequence[Task]) -> Iterator[tuple[Task, bytes | str]]:
        from distributed import KilledWorker, as_completed

        if tasks and not self.client.nthreads():
            log.info("The cluster has no workers yet. Waiting for one.")
        submit = partial(self.client.submit, _perform, pure=False)
        futures = {submit(self._work(task), program_digest()): task for task in tasks}
        for rank, future in enumerate(as_completed(futures, loop=self.client.loop), 1):
            try:
                outcome = future.result()
            except KilledWorker:
                outcome = _WORKERS_DIED
            except (CancelledError, OSError) as error:
                raise UavlaiError(
                    "The Dask scheduler went away. Finished flights are remembered: run again to resume."
                ) from error
            except Exception as error:
                outcome = _NOT_STARTED.format(error)
            future.release()
            self.progress(futures[future].title, rank / len(tasks))
            yield futures[future], outcome


@contextmanager
def cluster_client(address: str | None) -> Iterator[Any]:
    """A connection to the Dask scheduler at this address, or None without one."""
    if not address:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        command = 'pip install "dask[distributed]"'
        raise UavlaiError(f"--scheduler needs Dask. Install it with: {command}") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"--scheduler {address}: no Dask scheduler answers there ({error}). Give the address that "
            "`dask scheduler` prints, such as tcp://127.0.0.1:8786."
        ) from None
    with client:
        yield client
