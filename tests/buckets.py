"""A real S3 server on this machine: SeaweedFS, from conda-forge."""

import json
import socket
import subprocess
import time
import uuid
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest
from obstore.store import S3Store

from roadstream.db.programs import conda_programs

KEY, SECRET = "test-access-key", "test-secret-key"
PARTS = ("master", "volume", "filer", "s3")


@dataclass(frozen=True)
class Bucket:
    name: str
    endpoint: str

    @property
    def url(self):
        return f"s3://{self.name}"

    @property
    def env(self):
        """With these, no client looks for a cloud's metadata service."""
        keys = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_REGION": "us-east-1"}
        return keys | {"AWS_ENDPOINT_URL": self.endpoint, "AWS_ALLOW_HTTP": "true"}

    @property
    def objects(self):
        keys = {"access_key_id": KEY, "secret_access_key": SECRET, "region": "us-east-1"}
        return S3Store(self.name, endpoint=self.endpoint, client_options={"allow_http": True}, **keys)


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory):
    """Shared by all modules, since it takes no object in its first 15 s."""
    with running_seaweed(tmp_path_factory.mktemp("seaweed")) as addresses:
        yield addresses


@contextmanager
def running_seaweed(folder):
    """The addresses of its S3 gateway and of its filer. Anyone may read the bucket `public`."""
    owner = {"name": "owner", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    anyone = {"name": "anonymous", "actions": ["Read:public", "List:public"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [owner, anyone]}))
    names = [f"{part}.port{kind}" for part in PARTS for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    flags = ports | {"dir": folder, "ip": "127.0.0.1", "ip.bind": "127.0.0.1", "master.telemetry": "false"}
    flags |= {"s3": "true", "s3.config": "s3.json", "s3.port.iceberg": 0, "s3.localSocket": "s3.sock"}
    flags |= {"filer.localSocket": "filer.sock", "master.volumeSizeLimitMB": 64, "volume.max": 1000}
    flags |= {"master.peers": "none", "master.electionTimeout": "500ms", "volume.minFreeSpace": "0"}
    command = [conda_programs(["seaweedfs"]) / "weed", "server", *(f"-{name}={value}" for name, value in flags.items())]
    gateway, filer = (f"http://127.0.0.1:{ports[name]}" for name in ("s3.port", "filer.port"))
    with (folder / "log").open("w") as log, subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as server:
        try:
            deadline = time.monotonic() + 120
            while not _is_up(gateway, filer):
                assert server.poll() is None and time.monotonic() < deadline, (folder / "log").read_text()
                time.sleep(0.2)
            yield gateway, filer
        finally:
            server.kill()
            for part in PARTS:  # it has no setting to put these elsewhere
                Path(f"/tmp/seaweedfs-{part}-grpc-{ports[f'{part}.port.grpc']}.sock").unlink(missing_ok=True)


def _is_up(gateway, filer):
    try:
        return httpx.get(f"{gateway}/status").is_success and httpx.put(f"{filer}/ready", content=b"1").is_success
    except httpx.TransportError:
        return False


def new_bucket(seaweed, name):
    gateway, filer = seaweed
    httpx.post(f"{filer}/buckets/{name}/").raise_for_status()  # a bucket is a folder of the filer
    return Bucket(name, gateway)


@pytest.fixture
def bucket(seaweed):
    """An empty, private bucket."""
    return new_bucket(seaweed, f"test-{uuid.uuid4().hex}")
