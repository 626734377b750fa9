"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import gc
import os
import signal
import sys

import typer

from ...optimizer.errors import RoadstreamError
from .. import logs
from . import admin, edits, evaluation, extraction, ingest, jobs, queries, run, sources, tokens, training

app = typer.Typer(
    help="Keep a road map current from imagery, and serve it as vector tiles with a history.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Rich would double the time of `--help`
    context_settings={"max_content_width": 120},
)
for command in (
    run.up,
    run.serve,
    run.worker,
    ingest.ingest,
    queries.history,
    queries.export,
    extraction.extract,
    extraction.segment,
    evaluation.evaluate,
    training.train,
    admin.status,
):
    app.command()(command)
app.command("import")(edits.import_network)
app.command()(edits.revert)
app.add_typer(edits.review, name="review")
app.add_typer(sources.source, name="source")
app.add_typer(jobs.jobs, name="jobs")
app.add_typer(tokens.token, name="token")
app.add_typer(admin.db, name="db")


def main() -> None:
    for stop in (signal.SIGTERM, signal.SIGINT):  # a shell starts background jobs with SIGINT ignored
        signal.signal(stop, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    logs.start()
    try:
        app()
    except Exception as error:
        sys.exit(f"roadstream: {logs.redacted(_explain(error))}")
    finally:
        gc.freeze()  # or the interpreter spends up to half a second on collecting what the exit frees anyway


def _explain(error: Exception) -> str:
    if isinstance(error, RoadstreamError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error)
    import psycopg

    cause = error if isinstance(error, psycopg.Error) else error.__cause__  # SQLAlchemy and Procrastinate wrap them
    if isinstance(cause, psycopg.Error):
        from ..outages import DiskFull, outage_behind
        from ..settings import load_settings

        if isinstance(outage := outage_behind(error, load_settings()), DiskFull):
            return str(outage)
        where = "ROADSTREAM_DATABASE_URL" if os.environ.get("ROADSTREAM_DATABASE_URL") else "the embedded database"
        return f"{where}: {str(cause).splitlines()[0]}"
    raise error
