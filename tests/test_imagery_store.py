"""Uploads in a folder or a bucket, and how long they are kept."""

import hashlib
import os
import time

import pytest
from conftest import TOKEN
from ground import GRID, STREET, Ground, assert_matches, roads, run
from tiling import with_settings

from roadstream.optimizer.errors import BadInput
from roadstream.tileserver import backups, housekeeping
from roadstream.tileserver.housekeeping import DAY_S, GB, tidy
from roadstream.tileserver.imagery_store import imagery_store
from roadstream.tileserver.outages import Outage
from roadstream.tileserver.store import Store

GROUND, AUTH = Ground(), {"authorization": f"Bearer {TOKEN}"}


def changed(store, **settings):
    return Store(with_settings(store, **settings), store.conninfo, store.engine)


def send(web, path, lines):
    body = GROUND.mask(path, lines).read_bytes()
    return web.post("/imagery?mask=true", content=body, headers=AUTH), hashlib.sha256(body).hexdigest()


def kept(store):
    return {each.name for each in imagery_store(store.settings).listing()}


@pytest.fixture
def in_bucket(bucket, monkeypatch, store):
    for name, value in bucket.env.items():
        monkeypatch.setenv(name, value)
    return changed(store, imagery_store=f"{bucket.url}/maps/town")


def test_machines_with_their_own_homes_share_a_bucket(bucket, in_bucket, new_store, serve, tmp_path, monkeypatch):
    bucket.objects.put("maps/town/notes.txt", b"not ours")
    reply, name = send(serve(in_bucket.settings), tmp_path / "a.tif", GRID)
    assert kept(in_bucket) == {name}
    (tmp_path / "elsewhere").mkdir()
    with pytest.raises(BadInput, match="the same ROADSTREAM_IMAGERY_STORE"):
        run(changed(in_bucket, home=tmp_path / "elsewhere", imagery_store=None), reply.json()["job"])
    run(worker := changed(in_bucket, home=tmp_path / "elsewhere"), reply.json()["job"])
    assert_matches(GROUND.lines(roads(in_bucket)), GRID)

    backups.back_up(in_bucket, tmp_path / "backup")
    monkeypatch.setattr(housekeeping, "IN_USE_S", -5)
    tidy(changed(worker, imagery_cache_gb=1e-9))
    assert (list(worker.settings.imagery.iterdir()), kept(worker)) == ([], {name})
    tidy(changed(worker, imagery_keep_gb=1e-9))
    assert [each["path"] for each in bucket.objects.list().collect()] == ["maps/town/notes.txt"]
    with backups.opened(tmp_path / "backup") as backup:
        backups.restore(changed(new_store(), imagery_store=in_bucket.settings.imagery_store), backup)
    assert kept(in_bucket) == {name}

    bucket.objects.put(f"maps/town/{name}", b"other bytes")
    with pytest.raises(BadInput, match="damaged"):
        imagery_store(worker.settings).fetch(name)


def test_no_upload_is_accepted_while_the_bucket_refuses(in_bucket, serve, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "a-wrong-secret")
    web = serve(in_bucket.settings)
    reply, name = send(web, tmp_path / "a.tif", GRID)
    assert (reply.status_code, "a-wrong-secret" in reply.text) == (503, False)
    assert in_bucket.settings.imagery_store in reply.text
    assert reply.json()["detail"].endswith("SignatureDoesNotMatch")
    assert web.get("/jobs").json() == {"jobs": []}
    with pytest.raises(Outage):  # so a worker waits, and fails no job
        imagery_store(in_bucket.settings).fetch(name)


def test_retention_deletes_the_oldest_uploads_that_no_job_needs(web, store, tmp_path):
    folder, names = store.settings.imagery, []
    for index, days in enumerate((40, 30, 20, 10, 0)):
        reply, name = send(web, tmp_path / "a.tif", [*GRID, STREET][index : index + 1])
        if index:  # the oldest still waits
            run(store, reply.json()["job"])
        os.utime(folder / name, (time.time() - days * DAY_S,) * 2)
        names.append(name)
    for litter in ("notes.txt", ".upload-old"):
        (folder / litter).touch()
        os.utime(folder / litter, (0, 0))
    (folder / ".upload-now").touch()
    before, size_gb = roads(store), (folder / names[0]).stat().st_size / GB
    for limit, left in [
        ({}, [0, 1, 2, 3, 4]),
        ({"imagery_keep_days": 25}, [0, 2, 3, 4]),
        ({"imagery_keep_gb": 3.5 * size_gb}, [0, 3, 4]),
        ({"imagery_keep_gb": 1e-9}, [0, 4]),
    ]:
        tidy(changed(store, **limit))
        assert {path.name for path in folder.iterdir()} == {*(names[at] for at in left), "notes.txt", ".upload-now"}
    assert roads(store) == before
    assert web.get("/changes/1/evidence", headers=AUTH).json()["after"]["probability"] > 0.8
    assert run(store, 1).status == "done"
