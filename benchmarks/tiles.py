"""Tiles per second beside tipg and nginx, the worst tiles of a million roads, and latency during an ingest.

    ROADSTREAM_TEST_DATA=... python benchmarks/tiles.py MAPS --tipg VENV [--only speed limits ingest]

MAPS is a folder that keeps the two large maps between runs; they are imported if they are missing. Each run works on
copies. VENV has tipg and uvicorn[standard]. wrk and nginx must be on the path.
"""

import argparse
import asyncio
import gzip
import json
import os
import random
import re
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode

import httpx
import mercantile
import numpy as np
from prometheus_client.parser import text_string_to_metric_families
from psycopg.conninfo import conninfo_to_dict
from scale import TOWN, write_network

from roadstream.db.overview import road_count
from roadstream.db.roads import with_ids
from roadstream.optimizer.grid import to_lonlat
from roadstream.tileserver.settings import Settings
from roadstream.tileserver.store import open_store

ROADSTREAM = Path(sys.executable).with_name("roadstream")
COPIES = {"quarter": 27, "million": 105}  # of Baltimore
ROUNDS, SECONDS, CONNECTIONS = 5, 5, 64
CACHE_MB = 32  # less than the tiles that `limits` asks for, so that the cache fills
RATE, INGEST_S = 500, 40

# The best case for tipg: one narrow, indexed table, with the properties that our tiles have.
PEER_TABLE = """
    CREATE SCHEMA peer;
    CREATE TABLE peer.roads AS SELECT road.id, from_node, to_node, width_m, confidence, status, origin,
        road.since AS changeset, name, road_class AS class, geom
    FROM road_versions AS road LEFT JOIN features ON features.id = feature WHERE road.until IS NULL;
    ALTER TABLE peer.roads ADD PRIMARY KEY (id);
    CREATE INDEX ON peer.roads USING gist (geom);
    ANALYZE peer.roads
"""
NGINX = """
    daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
    http {
        access_log off; sendfile on; tcp_nopush on; keepalive_requests 1000000; open_file_cache max=10000;
        server { listen 127.0.0.1:%d; root .; add_header Content-Encoding gzip; }
    }
"""


def report(**figures):
    print(json.dumps(figures), flush=True)


def environment(home, **settings):
    clean = {name: value for name, value in os.environ.items() if not name.startswith("ROADSTREAM_")}
    return clean | {f"ROADSTREAM_{name.upper()}": str(value) for name, value in (settings | {"home": home}).items()}


@contextmanager
def copy_of(maps, name):
    home = maps / name
    with tempfile.TemporaryDirectory() as folder:
        if not home.exists():
            write_network(network := Path(folder, "network.gpkg"), COPIES[name])
            subprocess.run([ROADSTREAM, "import", network], env=environment(home), check=True)
        subprocess.run(["cp", "-a", home, folder], check=True)
        os.sync()
        with open_store(Settings(home=Path(folder, name), database_url=None)) as store:
            yield store


@contextmanager
def running(command, env=None):
    """`command` makes the command line from a free port. Gives a client, which also knows the process."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with (
        subprocess.Popen(list(map(str, command(port))), env=env, stdout=subprocess.DEVNULL) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as web,
    ):
        try:
            while process.poll() is None:
                with suppress(httpx.ConnectError):
                    web.get("/healthz")
                    break
                time.sleep(0.1)
            web.process = process
            yield web
        finally:
            process.terminate()


def roadstream(store, **settings):
    return running(lambda port: [ROADSTREAM, "serve", "--port", port], environment(store.settings.home, **settings))


def tipg(store, venv):
    with store.engine.begin() as connection:
        connection.exec_driver_sql(PEER_TABLE)
    where = conninfo_to_dict(store.conninfo)
    # Its settings insist on a host, and libpq's convention lets that be the socket's folder.
    url = f"postgresql://{where['user']}@{urlencode({'': where['host']})[1:]}/{where['dbname']}"
    env = os.environ | {"DATABASE_URL": url, "TIPG_DB_SCHEMAS": '["peer"]', "TIPG_TILE_BUFFER": "64"}
    quiet = ["--log-level", "warning", "--no-access-log"]
    return running(lambda port: [venv / "bin/uvicorn", "tipg.main:app", "--port", port, *quiet], env)


def nginx(folder, tiles):
    for path, data in tiles.items():
        (file := folder / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
    (folder / "healthz").write_bytes(gzip.compress(b""))

    def command(port):
        (folder / "nginx.conf").write_text(NGINX % port)
        return ["nginx", "-p", folder, "-c", "nginx.conf"]

    return running(command)


def sent(web, path):
    with web.stream("GET", path) as response:
        return b"".join(response.raise_for_status().iter_raw())


def first_tiles(web, low, high):
    """The paths of the tiles that the import touched."""
    names = web.get(f"/changesets/1/tiles?minzoom={low}&maxzoom={high}&limit=100000").json()["tiles"]
    return [f"/tiles/{name}.mvt" for name in names]


def non_empty(web):
    """Those from zoom 13 to 15, where both servers send every road, shuffled and with their bytes."""
    random.Random(0).shuffle(paths := first_tiles(web, 13, 15))
    with ThreadPoolExecutor(4) as pool:
        return {path: data for path, data in zip(paths, pool.map(lambda p: sent(web, p), paths), strict=True) if data}


def sources(web):
    (tiles,) = (
        each for each in text_string_to_metric_families(web.get("/metrics").text) if each.name == "roadstream_tiles"
    )
    return {sample.labels["source"]: int(sample.value) for sample in tiles.samples if sample.name.endswith("_total")}


def wrk(web, paths):
    with tempfile.NamedTemporaryFile("w") as listed:
        print(*paths, sep="\n", file=listed, flush=True)
        options = ["-t1", f"-c{CONNECTIONS}", f"-d{SECONDS}", "--timeout=30", "-s", Path(__file__).with_suffix(".lua")]
        output = subprocess.check_output(["wrk", *options, str(web.base_url), "--", listed.name], text=True)
    assert "Non-2xx" not in output and "Socket errors" not in output, output
    sent(web, paths[0])  # waits out the requests that wrk left behind
    return float(re.search(r"Requests/sec:\s+(\S+)", output)[1])


def speed(store, venv):
    with (
        roadstream(store) as memory,
        roadstream(store, tile_cache_mb=0) as stored,
        roadstream(store, tile_cache_mb=0, tile_store_zoom=-1) as anew,
        tipg(store, venv) as peer,
        nginx(store.settings.home / "files", tiles := non_empty(memory)) as files,
    ):
        ours = list(tiles)
        theirs = [f"/collections/peer.roads{path[:-4]}".replace("/tiles/", "/tiles/WebMercatorQuad/") for path in ours]
        with store.engine.connect() as connection:
            report(
                roads=road_count(connection), tiles=len(tiles), mean_bytes=sum(map(len, tiles.values())) // len(tiles)
            )
        report(
            first_100_bytes={
                "ours": sum(len(tiles[p]) for p in ours[:100]),
                "tipg": sum(len(sent(peer, p)) for p in theirs[:100]),
            }
        )
        servers = {"tipg": peer, "anew": anew, "stored": stored, "memory": memory, "nginx": files}
        # In turns, so that a change in the machine's load falls on all.
        # Each round starts elsewhere in the list, since tipg does not get through it in one.
        rounds = [
            [wrk(web, np.roll(theirs if web is peer else ours, start)) for web in servers.values()]
            for start in np.arange(ROUNDS) * len(ours) // ROUNDS
        ]
        rates = dict(zip(servers, np.transpose(rounds), strict=True))
        for name, web in servers.items():
            report(
                server=name,
                per_second=round(np.median(rates[name])),
                rounds=list(map(round, rates[name])),
                times_tipg=round(np.median(rates[name] / rates["tipg"]), 1),
                of_nginx=round(np.median(rates[name] / rates["nginx"]), 2),
                **({} if web in (peer, files) else sources(web)),
            )


def peak_mb(web):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{web.process.pid}/status").read_text())[1]) >> 10


def worst(web, case, paths, at_once=1):
    def fetch(path):
        start = time.perf_counter()
        response = web.get(path).raise_for_status()
        return time.perf_counter() - start, response.num_bytes_downloaded, len(response.content), path

    with ThreadPoolExecutor(at_once) as pool:
        results = list(pool.map(fetch, paths))
    seconds, zipped, plain, _ = (max(column) for column in zip(*results, strict=True))
    report(
        case=case,
        tiles=len(paths),
        slowest_s=round(seconds, 2),
        slowest=max(results)[-1],
        gzip=zipped,
        plain=plain,
        peak_mb=peak_mb(web),
    )


def limits(store):
    with roadstream(store, tile_cache_mb=CACHE_MB, token="benchmark") as web:
        worst(web, "first requests, zooms 0 to 12", first_tiles(web, 0, 12))
        worst(web, "first requests, zooms 13 and 14, four at once", first_tiles(web, 13, 14), 4)
        with store.engine.connect() as connection:
            (road,) = with_ids(connection, [road_count(connection) // 2])
        above = [mercantile.tile(*to_lonlat(road.curve[0]), zoom) for zoom in range(23)]
        paths = [f"/tiles/{z}/{x}/{y}.mvt" for x, y, z in above]
        web.post(f"/roads/{road.id}/reject", headers={"authorization": "Bearer benchmark"}).raise_for_status()
        worst(web, "after a small changeset", paths)
        worst(web, "at the changeset before", [f"{path}?at=1" for path in paths])
        worst(web, "changes", [f"/changes{path}{query}" for path in paths for query in ("", "?kind=rejected")])
        lon, lat = to_lonlat(road.curve[0])
        degrees = [f"{z}/{int((90 - lat) / 180 * 2**z)}/{int((180 + lon) / 180 * 2**z)}" for z in range(23)]
        worst(web, "WorldCRS84Quad", [f"/collections/roads/tiles/WorldCRS84Quad/{tile}" for tile in degrees])
        web.post(f"/roads/{road.id + 1}/reject", headers={"authorization": "Bearer benchmark"}).raise_for_status()
        worst(web, "after another, four at once", paths, 4)
        cached = float(re.search(r"^roadstream_tile_cache_bytes (\S+)", web.get("/metrics").text, re.MULTILINE)[1])
        report(cache_setting_mb=CACHE_MB, cached_mb=round(cached / 2**20), peak_mb=peak_mb(web))


async def steady(port, paths, going_on):
    """Latencies at a fixed rate, which wrk cannot keep. Each counts from when its request was due."""
    idle, latencies = [], []

    async def ask(path, due):
        reader, writer = idle.pop(0) if idle else await asyncio.open_connection("127.0.0.1", port)
        writer.write(f"GET {path} HTTP/1.1\r\nHost: localhost\r\nAccept-Encoding: gzip\r\n\r\n".encode())
        head = await reader.readuntil(b"\r\n\r\n")
        assert head.startswith(b"HTTP/1.1 20"), head
        if length := re.search(rb"content-length: (\d+)", head):
            await reader.readexactly(int(length[1]))
        latencies.append(time.perf_counter() - due)
        idle.append((reader, writer))

    async with asyncio.TaskGroup() as requests:
        start = time.perf_counter()
        for count in range(RATE * INGEST_S):
            if not going_on():
                break
            await asyncio.sleep((due := start + count / RATE) - time.perf_counter())
            requests.create_task(ask(paths[count % len(paths)], due))
    for _, writer in idle:
        writer.close()
    return latencies


def ingest(store):
    with roadstream(store) as web:
        paths, before = list(non_empty(web)), web.get("/healthz").json()["changeset"]
        command = [ROADSTREAM, "ingest", TOWN / "imagery", "--captured", "2026-05-01"]
        with subprocess.Popen(command, env=environment(store.settings.home), stdout=subprocess.DEVNULL) as worker:
            while "roadstream_workers 1" not in web.get("/metrics").text and worker.poll() is None:
                time.sleep(0.2)
            latencies = asyncio.run(steady(web.base_url.port, paths, lambda: worker.poll() is None))
            assert not worker.poll(), "the ingest failed"
            worker.terminate()
        p50, p99, p100 = np.percentile(latencies, (50, 99, 100)).round(4) * 1000
        commits = web.get("/healthz").json()["changeset"] - before
        report(requests=len(latencies), changesets=commits, p50_ms=p50, p99_ms=p99, max_ms=p100)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("maps", type=Path)
    parser.add_argument("--tipg", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=(parts := ["speed", "limits", "ingest"]), default=parts)
    arguments = parser.parse_args()
    if {"speed", "ingest"} & set(arguments.only):
        with copy_of(arguments.maps, "quarter") as store:
            if "speed" in arguments.only:
                speed(store, arguments.tipg)
            if "ingest" in arguments.only:
                ingest(store)
    if "limits" in arguments.only:
        with copy_of(arguments.maps, "million") as store:
            limits(store)


if __name__ == "__main__":
    main()
