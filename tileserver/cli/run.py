"""Commands that run until they are stopped."""

import shlex
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .following import follow
from .ingest import check_files
from .opening import start_logs, the_store
from .options import Device
from .reporting import or_exit

if TYPE_CHECKING:
    from ..store import Store

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on; 0 takes a free one.")]


def up(
    imagery: Annotated[
        list[str] | None, typer.Argument(help="Files, folders or URLs to ingest.", show_default=False)
    ] = None,
    demo: Annotated[bool, typer.Option("--demo", help="Map real imagery of Rotterdam, and show an update.")] = False,
    host: Host = "127.0.0.1",
    port: Port = 8000,
) -> None:
    """Run everything on one machine. That is the database, a worker, the sources' polls and the server."""
    from ..access import write_token
    from ..housekeeping import housekeeping
    from ..http.server import claim_port, running_server, url_of
    from ..ingest.worker import running_worker
    from ..sources.polling import polling

    with suppress(KeyboardInterrupt), claim_port(host, port) as listener:
        start_logs(shows_progress=True)
        deliveries, all_good = check_files(imagery) if imagery else ([], True)
        or_exit(all_good or bool(deliveries))
        with the_store(demo=demo) as store, housekeeping(store), running_worker(store), polling(store):
            if demo:
                _map_the_demo(store)
            with running_server(store.settings, listener):
                # Logs outlive a terminal, and travel further.
                fragment = f"#token={write_token(store)}" if sys.stdout.isatty() else ""
                print(f"Roadstream is at {url_of(listener)}{fragment}", flush=True)
                if demo:
                    home, program = (shlex.quote(str(Path(at).absolute())) for at in (store.settings.home, sys.argv[0]))
                    command = f"ROADSTREAM_HOME={home} {program} ingest FILE --captured DATE"
                    print(f"To add your own imagery: {command}", flush=True)
                if deliveries:
                    from ..ingest.submit import submit_by_date

                    follow(store, submit_by_date(store, deliveries, None, None), has_worker=True)
                signal.pause()


def _map_the_demo(store: Store) -> None:
    from ..demo import demo_surveys
    from ..ingest.submit import submit

    for survey, deliveries in demo_surveys(store.settings):
        or_exit(follow(store, [submit(store, deliveries, None, survey)], has_worker=True, notes=False))


def serve(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    workers: Annotated[int, typer.Option(min=1, help="How many server processes.")] = 1,
) -> None:
    """Run the HTTP server alone."""
    from ..housekeeping import housekeeping
    from ..http.metrics import shared_by
    from ..http.server import claim_port, serve_in_processes, url_of

    start_logs()
    with (
        suppress(KeyboardInterrupt),
        claim_port(host, port) as listener,
        the_store() as store,
        housekeeping(store),
        shared_by(workers),
    ):
        listener.listen()  # so that a client that acts on this line waits, and is not refused
        print(f"Roadstream is at {url_of(listener)}", flush=True)
        serve_in_processes(listener, workers)


def worker(device: Device = "auto") -> None:
    """Run a worker alone. It also polls the sources."""
    from ..housekeeping import housekeeping
    from ..ingest.worker import running_worker
    from ..sources.polling import polling

    start_logs()
    if device not in ("auto", "cpu"):
        from ...optimizer.devices import choose_devices

        choose_devices(device)  # fail now, rather than fail every job
    with (
        suppress(KeyboardInterrupt),
        the_store(device=device) as store,
        housekeeping(store),
        running_worker(store),
        polling(store),
    ):
        print("The worker is waiting for imagery.", flush=True)
        signal.pause()
