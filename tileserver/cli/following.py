"""Wait for jobs, and say what came of them."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from .reporting import described, progress_bar

if TYPE_CHECKING:
    from ..store import Store


def see_through(store: Store, jobs: Sequence[int], no_wait: bool) -> bool:
    """Returns whether all succeeded."""
    if not no_wait:
        return follow(store, jobs)
    for job in jobs:
        print(f"Queued job {job}. `roadstream up` or `roadstream worker` will run it.")
    return True


def follow(store: Store, jobs: Sequence[int], *, has_worker: bool = False, notes: bool = True) -> bool:
    """Show each job's progress, then what it changed. Returns whether all succeeded."""
    from ..ingest.waiting import waiting

    all_good = True
    with waiting(store, has_worker=has_worker) as wait_for:
        for job in jobs:
            with progress_bar(f"Job {job}") as progress:
                done = wait_for(job, progress)
            for note in done.notes if notes else ():
                print(note)
            if done.changesets or not done.reason:
                print(f"{done.survey}: {described(store, done.changesets)}", flush=True)
            if done.reason:
                print(f"roadstream: job {job} failed: {done.reason}", file=sys.stderr)
                all_good = False
    return all_good
