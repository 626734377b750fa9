"""A server and workers on the embedded database, killed at random while uploads arrive."""

import json
import random
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx
import psutil
import shapely
from conftest import ROADSTREAM, TOKEN, CommandLine
from ground import GRID, STREET, Ground, assert_matches, changes, eventually, having, roads
from sqlalchemy import text

from roadstream.tileserver.http.server import claim_port
from roadstream.tileserver.outages import DATABASE_AWAY
from roadstream.tileserver.settings import Settings
from roadstream.tileserver.status import faults_of
from roadstream.tileserver.store import open_store

GROUND = Ground()
VICTIMS = {
    "worker": ["worker", "worker and its children", "computing process"],
    "server": ["server"],
    "database": ["postmaster", "whole database", "one backend"],
}


class Site:
    """Its processes log to one file, and are stopped on exit."""

    def __init__(self, folder, store, **settings):
        self.store, self.folder, self.log, self.started = store, folder, folder / "log", []
        url = {"database_url": store.conninfo} if store.settings.database_url else {}
        self.cli = CommandLine(folder, **{"home": store.settings.home, "token": TOKEN} | url | settings)
        with claim_port("127.0.0.1", 0) as free:
            self.port = free.getsockname()[1]
        self.web = httpx.Client(base_url=f"http://127.0.0.1:{self.port}", headers={"authorization": f"Bearer {TOKEN}"})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.web.close()
        alive = [process for process in self.started if process.poll() is None]
        for process in alive:
            process.terminate()
        for process in alive:
            process.wait(60)

    def start(self, *arguments):
        with self.log.open("a") as log:
            command = [ROADSTREAM, *map(str, arguments)]
            self.started.append(subprocess.Popen(command, env=self.cli.env, stdout=subprocess.DEVNULL, stderr=log))
        return self.started[-1]

    def serve(self, *arguments):
        return self.start(*arguments or ["serve"], "--port", self.port)

    def ask(self, method, path, **options):
        """None if no reply came."""
        with suppress(httpx.TransportError):
            return self.web.request(method, path, timeout=60, **options)

    def until_accepted(self, method, path, **options):
        return eventually(lambda: (reply := self.ask(method, path, **options)) and reply.is_success and reply).json()

    def count(self, query):
        """None while the database is away."""
        with suppress(*DATABASE_AWAY), self.store.engine.connect() as connection:
            return connection.scalar(text(query))


@contextmanager
def embedded_site(folder, home=None, **settings):
    with open_store(Settings(home=home or folder / "home")) as store, Site(folder, store, **settings) as site:
        yield site


def miss_heartbeats(store):
    """Spares a test the wait until a killed worker is taken for dead."""
    with store.engine.begin() as connection:
        connection.exec_driver_sql("UPDATE procrastinate_workers SET last_heartbeat = now() - interval '1 minute'")


def plot(index, lines):
    """Plots lie apart, several to a cell, and some across the cells' borders."""
    left, bottom = 700 * (index % 8), 700 * (index // 8)
    return [[(x + left, y + bottom) for x, y in line] for line in lines], (left, bottom, left + 500, bottom + 500)


def _send(site, index):
    """A plot, then the same with a new street. Whatever is not accepted is sent again, as any client would."""
    jobs = []
    for year, lines in ((2024, GRID), (2025, [*GRID, STREET])):
        body = GROUND.mask(site.folder / f"{index}.tif", *plot(index, lines)).read_bytes()
        jobs.append(site.until_accepted("POST", f"/imagery?mask=true&captured={year}-05-01", content=body)["job"])
    return jobs


def _victims(site, kind, server, worker, rng):
    if kind in VICTIMS["database"]:
        postmaster = psutil.Process(int((site.store.settings.home / "postgres/postmaster.pid").read_text().split()[0]))
        backends = postmaster.children()
        return {"postmaster": [postmaster], "whole database": [postmaster, *backends]}.get(kind, [rng.choice(backends)])
    server, worker = psutil.Process(server.pid), psutil.Process(worker.pid)
    computing = [child for child in worker.children() if "spawn_main" in str(child.cmdline())]
    return {"server": [server], "worker": [worker], "computing process": computing or [worker]}.get(
        kind, [worker, *worker.children()]
    )


def survive(folder, rounds, seed, workers=2, say=lambda _: None):
    """Returns what was killed and what came of it, having asserted that the map is right."""
    rng, kills, sending = random.Random(seed), Counter(), []
    done = "SELECT count(*) FROM job_cells WHERE status = 'done'"
    waiting = "SELECT count(*) FROM job_cells WHERE status IN ('queued', 'running')"
    with embedded_site(folder) as site, ThreadPoolExecutor(2) as pool:
        server, crew = site.serve(), [site.start("worker") for _ in range(workers)]
        parts = rng.sample(list(VICTIMS) * (rounds // 3 + 1), rounds) if rounds > 3 else list(VICTIMS)
        for number, part in enumerate(parts):
            # Kills are wasted on processes that are still starting, so wait until work is flowing again.
            site.until_accepted("GET", "/healthz")
            before = eventually(lambda: [count] if (count := site.count(done)) is not None else None)[0]
            sending.append(pool.submit(_send, site, len(sending)))
            eventually(lambda: (site.count(done) or 0) > before, 300)  # noqa: B023
            sending.append(pool.submit(_send, site, len(sending)))
            time.sleep(rng.uniform(0, 0.4 if part == "server" else 1))
            kind, place = rng.choice(VICTIMS[part]), rng.randrange(workers)
            victims = _victims(site, kind, server, crew[place], rng)
            for victim in victims:
                with suppress(psutil.NoSuchProcess):
                    victim.kill()
            kills[kind] += 1
            say(f"round {number + 1}: {kind}")
            killed = {victim.pid for victim in victims}
            if server.pid in killed:
                server.wait()
                server = site.serve()
            if crew[place].pid in killed:
                crew[place].wait()
                if workers == 1:
                    miss_heartbeats(site.store)
                crew[place] = site.start("worker")
        jobs = [job for sent in sending for job in sent.result()]
        eventually(lambda: site.count(waiting) == 0, 900)
        assert [process.poll() for process in (server, *crew)] == [None] * (1 + workers)
        assert {site.until_accepted("GET", f"/jobs/{job}")["status"] for job in jobs} == {"done"}
        _assert_applied_once(site, len(sending))
        assert faults_of(site.store) == []
        resent = site.count("SELECT count(*) FROM jobs") - len(jobs)
        events = Counter(json.loads(line)["event"] for line in site.log.read_text().splitlines() if line[0] == "{")
        cut = {name: events[name] for name in ("cell interrupted", "stalled cell requeued")}
        return {"kills": dict(kills), "uploads": len(jobs), "sent twice": resent} | cut


def _assert_applied_once(site, plots):
    assert site.count("SELECT count(*) FROM captures") == 2 * plots
    found, history = roads(site.store), changes(site.store)
    assert {change["properties"]["kind"] for change in history} <= {"added", "split", "merged", "reshaped"}
    lines = shapely.STRtree(GROUND.lines(found))
    for index in range(plots):
        truth, box = plot(index, [*GRID, STREET])
        assert_matches(lines.geometries[lines.query(shapely.box(*box))], truth, within_m=3)
    added_m = sum(change["properties"]["length_m"] for change in having(history, kind="added"))
    assert abs(added_m / sum(road["properties"]["length_m"] for road in found) - 1) < 0.01
    more_changesets_than_cells = """
        SELECT count(*) FROM captures
        WHERE (SELECT count(*) FROM changesets JOIN job_captures USING (job) WHERE capture = captures.id)
            > (SELECT count(*) FROM evidence WHERE capture = captures.id)
    """
    assert site.count(more_changesets_than_cells) == 0
