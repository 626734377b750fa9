"""Wait for jobs, and say what came of them."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING

from .reporting import described, progress_bar

if TYPE_CHECKING:
    from ..store import Store


def see_through(store: Store, jobs: Sequence[int], no_wait: bool) -> bool:
    """Returns whether all succeeded."""
    if no_wait or not jobs:
        for job in jobs:
            print(f"Queued job {job}. `roadstream up` or `roadstream worker` will run it.")
        return True
    from ...db.queue import live_workers
    from ..ingest.worker import running_worker

    with store.engine.connect() as connection:
        shares_one = len(jobs) > 1 and not live_workers(connection)  # else each job would load the model anew
    with running_worker(store) if shares_one else nullcontext():
        outcomes = [follow(store, job, has_worker=shares_one) for job in jobs]
    return all(outcomes)


def follow(store: Store, job: int, *, has_worker: bool = False, notes: bool = True) -> bool:
    """Show a job's progress, then what it changed. Returns whether it succeeded."""
    from ..ingest.worker import wait_for

    with progress_bar(f"Job {job}") as progress:
        done = wait_for(store, job, lambda state: progress(state.progress), has_worker=has_worker)
    for note in done.notes if notes else ():
        print(note)
    if done.changesets or not done.reason:
        print(f"{done.survey}: {described(store, done.changesets)}", flush=True)
    if done.reason:
        print(f"roadstream: job {job} failed: {done.reason}", file=sys.stderr)
    return not done.reason
