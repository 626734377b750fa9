"""Commands for ingest jobs."""

from dataclasses import asdict
from typing import Annotated

import typer

from ...optimizer.errors import BadInput
from .following import follow
from .opening import the_store
from .options import NoWait
from .reporting import or_exit, print_rows

jobs = typer.Typer(help="List ingest jobs, and retry those that failed.", no_args_is_help=True)


@jobs.command("list")
def list_jobs(
    failed: Annotated[bool, typer.Option("--failed", help="Only those in which a cell has failed.")] = False,
    limit: Annotated[int, typer.Option(min=1, max=2**31, help="How many.")] = 20,
) -> None:
    """List the latest jobs, with why each failed or waits."""
    from ...db.jobs import latest

    with the_store() as store, store.engine.connect() as connection:
        found = latest(connection, limit, failed=failed)
    rows = (
        asdict(job) | {"created": f"{job.created:%F %T}", "remarks": job.reason or " ".join(job.notes) or None}
        for job in found
    )
    print_rows({"id": 6, "status": 7, "progress": 8, "created": 19, "survey": 16, "remarks": 0}, rows)


@jobs.command()
def retry(
    ids: Annotated[list[int] | None, typer.Argument(metavar="JOB...", min=0, max=2**63 - 1, show_default=False)] = None,
    every: Annotated[bool, typer.Option("--all", help="Every job that has failed.")] = False,
    no_wait: NoWait = False,
) -> None:
    """Run a job's failed cells again."""
    from ...db import jobs

    if bool(ids) == every:
        raise BadInput("retry: name the jobs or give --all, one or the other")
    with the_store() as store:
        with store.engine.begin() as connection:
            chosen = sorted(set(ids or (job.id for job in jobs.latest(connection, None, failed=True))))
            cells = sum(jobs.retry(connection, job) for job in chosen)
        print(f"Queued {cells} cells of {len(chosen)} jobs again.", flush=True)
        or_exit(no_wait or follow(store, chosen, notes=False))
