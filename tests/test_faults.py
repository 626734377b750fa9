"""Real workers and servers, through kills, bad jobs and a full disk."""

import asyncio
import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from chaos import embedded_site, survive
from conftest import TOKEN
from ground import GRID, STREET, Ground, assert_matches, cells, eventually, queue, roads
from procrastinate.jobs import Job as Task
from test_updates import CORNER, assert_seamless, random_streets

from roadstream.db import jobs
from roadstream.tileserver.ingest import cell_update, worker
from roadstream.tileserver.ingest.compute import ComputeProcess
from roadstream.tileserver.outages import Mishap, Outage
from roadstream.tileserver.status import faults_of

GROUND, AUTH = Ground(), {"authorization": f"Bearer {TOKEN}"}


def state(store, job):
    with store.engine.connect() as connection:
        return jobs.get(connection, job)


def test_every_accepted_upload_is_applied_once_whatever_is_killed(tmp_path):
    assert sum(survive(tmp_path, rounds=3, seed=2, workers=1)["kills"].values()) == 3


def test_four_cells_that_are_computed_at_once_join_without_seams(store, tmp_path, monkeypatch):
    """Each has read the empty map before any commits."""
    truth, together, turn, plain = random_streets(1), threading.Barrier(4), threading.Lock(), cell_update.update
    job, calls = queue(store, CORNER.mask(tmp_path / "a.tif", truth)), []

    def update(*arguments):
        calls.append(None)
        if len(calls) <= 4:
            together.wait(60)
        with turn:  # the kernels are for one thread of a process
            return plain(*arguments)

    monkeypatch.setattr(cell_update, "update", update)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda cell: cell_update.CellUpdater(store)(job, cell), cells(store, job)))
    assert len(calls) > 4
    assert_seamless(store, CORNER, truth)
    assert faults_of(store) == []


@pytest.fixture
def troubles(store, monkeypatch):
    """A worker that computes in this process, after meeting the troubles that a test lists for each job."""
    listed = {}

    async def update_cell(_, job, cell):
        if listed.get(job):
            raise listed[job].pop()
        await asyncio.to_thread(cell_update.CellUpdater(store), job, cell)

    monkeypatch.setattr(ComputeProcess, "update_cell", update_cell)
    monkeypatch.setattr(worker, "LONGEST_WAIT_S", 0)
    return listed


def test_a_bad_job_fails_alone_and_can_be_retried(cli, store, web, troubles, tmp_path):
    troubles |= {
        2: [Mishap("out of memory")] * jobs.MISHAPS,
        3: [Outage("the bucket is away")] * (jobs.MISHAPS + 1),
    }
    for name, lines in (("moved", GRID), ("crashing", GRID[:2]), ("delayed", [STREET])):
        queue(store, GROUND.mask(tmp_path / f"{name}.tif", lines))
    (tmp_path / "moved.tif").rename(tmp_path / "elsewhere")
    with worker.running_worker(store):
        eventually(lambda: state(store, 3).finished)
        assert [job["status"] for job in web.get("/jobs").json()["jobs"]] == ["done", "failed", "failed"]
        assert f"needs it at {tmp_path}/moved.tif" in state(store, 1).reason
        assert "out of memory" in cli.here("jobs", "list", "--failed").stdout.splitlines()[1]
        assert web.post("/jobs/3/retry", headers=AUTH).status_code == 409
        assert web.post("/jobs/2/retry", headers=AUTH).status_code == 202
        (tmp_path / "elsewhere").rename(tmp_path / "moved.tif")
        cli("jobs", "retry", "--all")
    assert [(job["status"], job["reason"]) for job in web.get("/jobs").json()["jobs"]] == [("done", None)] * 3
    assert faults_of(store) == []


def test_a_cell_that_keeps_killing_its_workers_fails(store, tmp_path):
    job = queue(store, Ground().mask(tmp_path / "a.tif", GRID))
    with store.engine.begin() as connection:
        connection.exec_driver_sql("UPDATE procrastinate_jobs SET status = 'doing'")  # by a worker that is gone
        connection.exec_driver_sql(f"UPDATE job_cells SET failures = {jobs.MISHAPS - 1}")
    with worker.running_worker(store):
        eventually(lambda: state(store, job).finished)
    assert "its worker died" in state(store, job).reason
    assert roads(store) == []
    assert faults_of(store) == []


def test_workers_that_find_the_same_stalled_cell_count_it_once(store, tmp_path):
    job = queue(store, GROUND.mask(tmp_path / "a.tif", GRID))
    with store.engine.begin() as connection:
        id, given = connection.exec_driver_sql(
            "UPDATE procrastinate_jobs SET status = 'doing' RETURNING id, args"
        ).one()
    seen = Task(id=id, queue="cells", lock=None, queueing_lock=None, task_name="update_cell", task_kwargs=given)
    with store.engine.begin() as first, store.engine.begin() as at_once:
        for connection in (first, at_once):
            worker._requeue(connection, seen, worker.WORKER_DIED)
    with store.engine.begin() as late:
        late.exec_driver_sql("UPDATE procrastinate_jobs SET status = 'doing'")  # the next attempt has begun
        worker._requeue(late, seen, worker.WORKER_DIED)
        counts = late.exec_driver_sql("SELECT failures, attempts FROM job_cells, procrastinate_jobs").all()
    assert counts == [(1, 1)]
    assert jobs.DELAY + worker.WORKER_DIED in state(store, job).notes


def test_a_task_whose_end_could_not_be_written_does_not_block_its_cell(store, troubles, tmp_path, monkeypatch):
    monkeypatch.setattr(worker.queue, "HEARTBEAT_S", 0.3)
    with store.engine.begin() as connection:
        connection.exec_driver_sql("""
            CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
            CREATE TRIGGER refuse BEFORE DELETE ON procrastinate_jobs
                FOR EACH ROW WHEN (OLD.id = 1 AND OLD.attempts = 0) EXECUTE FUNCTION refuse()
        """)
    for lines in (GRID, [*GRID, STREET]):
        job = queue(store, GROUND.mask(tmp_path / f"{len(lines)}.tif", lines))
    with worker.running_worker(store):
        eventually(lambda: state(store, job).finished, 60)
    assert_matches(GROUND.lines(roads(store)), [*GRID, STREET])


def test_a_cell_whose_worker_lost_the_database_is_taken_up_again_and_not_blamed(store, troubles, tmp_path, monkeypatch):
    """Neither the task's end nor the worker's can be written, and the session ends with its heartbeat."""
    monkeypatch.setattr(worker.queue, "HEARTBEAT_S", 0.2)
    monkeypatch.setattr(worker.queue, "STALLED_S", 3600)
    job, update_cell = queue(store, GROUND.mask(tmp_path / "a.tif", GRID)), ComputeProcess.update_cell

    seen = []

    def rename(old, new):
        for table in ("jobs", "workers"):
            with store.engine.begin() as connection:
                connection.exec_driver_sql(f"ALTER TABLE {old}_{table} RENAME TO {new}_{table}")

    async def lose_the_queue(*_):
        monkeypatch.setattr(ComputeProcess, "update_cell", update_cell)
        await asyncio.to_thread(rename, "procrastinate", "away")
        await asyncio.Event().wait()

    monkeypatch.setattr(ComputeProcess, "update_cell", lose_the_queue)
    monkeypatch.setattr(worker.log, "warning", lambda event, **_: seen.append(event))
    with worker.running_worker(store):
        eventually(lambda: "the worker is reconnecting" in seen)
        rename("away", "procrastinate")
        eventually(lambda: state(store, job).status == "done")
    with store.engine.connect() as connection:
        assert connection.exec_driver_sql("SELECT failures FROM job_cells").scalar() == 0


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if os.geteuid() or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=300m", "tmpfs", disk]).returncode:
        pytest.skip("only root can mount a small disk")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk):
    with (disk / "ballast").open("ab", buffering=0) as ballast, suppress(OSError):
        while True:
            ballast.write(bytes(1 << 20))


def test_a_full_disk_gives_a_clear_error_and_work_resumes_when_there_is_room(small_disk, tmp_path):
    first, second = (GROUND.mask(tmp_path / "a.tif", lines).read_bytes() for lines in (GRID, [*GRID, STREET]))
    with embedded_site(tmp_path, small_disk / "home") as site:
        site.serve()
        job = site.until_accepted("POST", "/imagery?mask=true", content=first)["job"]
        fill(small_disk)
        refused = site.web.post("/imagery?mask=true", content=second)
        assert (refused.status_code, "is full" in refused.text) == (507, True)
        site.start("worker")
        eventually(lambda: "disk is full" in site.log.read_text())
        assert "disk is full" in site.cli("db", "backup", small_disk / "backup", code=1).stderr

        # PostgreSQL stops outright when it needs a new file for its write-ahead log.
        def is_down():
            fill(small_disk)
            return (
                site.count("SELECT count(*) FROM pg_logical_emit_message(false, 'a', repeat('a', 9999999), true)")
                is None
            )

        eventually(is_down)
        eventually(lambda: fill(small_disk) or site.web.get("/healthz").status_code == 507)
        assert "disk is full" in site.cli("status", code=1).stderr

        (small_disk / "ballast").unlink()
        eventually(lambda: site.until_accepted("GET", f"/jobs/{job}")["status"] == "done")
        job = site.until_accepted("POST", "/imagery?mask=true", content=second)["job"]
        eventually(lambda: site.until_accepted("GET", f"/jobs/{job}")["status"] == "done")
        assert_matches(GROUND.lines(roads(site.store)), [*GRID, STREET])
        assert faults_of(site.store) == []
