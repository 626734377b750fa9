"""Backup, check and restore on a small map and a large one; what private reads cost; and how fast uploads are refused.

ROADSTREAM_TEST_DATA=... python benchmarks/operations.py [backups | serving]

wrk must be on the path.
"""

import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from scale import TOWN, write_network
from tiles import ROADSTREAM, environment, report, roadstream

from roadstream.db.overview import road_count
from roadstream.db.tokens import Role
from roadstream.tileserver import access
from roadstream.tileserver.settings import Settings
from roadstream.tileserver.store import open_store

COPIES = (1, 10)  # of Baltimore
ROUNDS = 3


def timed(home, *arguments):
    start = time.perf_counter()
    subprocess.run([ROADSTREAM, *arguments], env=environment(home), check=True, stdout=subprocess.DEVNULL)
    return round(time.perf_counter() - start, 1)


def backups(work):
    for copies in COPIES:
        home, new, file = (work / f"{name}{copies}" for name in ("home", "new", "backup"))
        write_network(network := work / f"{copies}.gpkg", copies)
        with open_store(Settings(home=home, database_url=None)) as store:
            seconds = {"import": timed(home, "import", network), "backup": timed(home, "db", "backup", file)}
            seconds |= {"check": timed(home, "db", "check"), "status": timed(home, "status")}
            seconds["restore into an empty home"] = timed(new, "db", "restore", file)
            with store.engine.connect() as connection:
                report(roads=road_count(connection), backup_mb=round(file.stat().st_size / 2**20, 1), seconds=seconds)


def tiles_per_second(web, path, token):
    headers = ["-H", "Accept-Encoding: gzip", "-H", f"Authorization: Bearer {token}"]
    output = subprocess.check_output(["wrk", "-t1", "-c64", "-d3", *headers, str(web.base_url.join(path))], text=True)
    assert "Non-2xx" not in output, output
    return round(float(re.search(r"Requests/sec:\s+(\S+)", output)[1]))


def refusal_s(web, token, megabytes, announced):
    """The client reads no reply until it has sent its body, or can send no more."""
    headers = {"authorization": f"Bearer {token}"} | ({"content-length": str(megabytes << 20)} if announced else {})
    start, megabyte = time.perf_counter(), bytes(1 << 20)
    reply = web.post("/imagery", content=(megabyte for _ in range(megabytes)), headers=headers)
    assert reply.status_code == 413, reply.text
    return round(time.perf_counter() - start, 2), reply.json()["detail"]


def serving(work):
    timed(home := work / "served", "import", TOWN / "reference.geojson")
    with (
        open_store(Settings(home=home, database_url=None)) as store,
        roadstream(store) as open_to_all,
        roadstream(store, private_reads=True, max_upload_mb=10) as private,
    ):
        token = access.issue(store, "benchmark", Role.WRITE)
        path = f"/tiles/{open_to_all.get('/changesets/1/tiles?minzoom=15&maxzoom=15').json()['tiles'][5]}.mvt"
        rounds = [[tiles_per_second(web, path, token) for web in (open_to_all, private)] for _ in range(ROUNDS)]
        for reads, rates in zip(("open", "private"), zip(*rounds, strict=True), strict=True):
            report(reads=reads, cached_tiles_per_second=statistics.median(rates), rounds=rates)
        report(announced_100_gb=[refusal_s(open_to_all, token, 100_000, announced=True) for _ in range(ROUNDS)])
        report(chunked_past_10_mb=[refusal_s(private, token, 100_000, announced=False) for _ in range(ROUNDS)])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for part in (backups, serving):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(Path(folder))
