"""What private reads cost, and how fast uploads are refused.

ROADSTREAM_TEST_DATA=... python benchmarks/guards.py

wrk must be on the path.
"""

import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from scale import TOWN
from tiles import ROADSTREAM, environment, report, roadstream

from roadstream.db.tokens import Role
from roadstream.tileserver import access
from roadstream.tileserver.settings import Settings
from roadstream.tileserver.store import open_store

ROUNDS = 3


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


def main(home):
    subprocess.run([ROADSTREAM, "import", TOWN / "reference.geojson"], env=environment(home), check=True)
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
        main(Path(folder))
