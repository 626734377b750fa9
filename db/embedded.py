"""A private PostgreSQL in the map's home, which runs for as long as any command uses it."""

import fcntl
import hashlib
import os
import pwd
import shutil
import signal
import stat
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from psycopg import pq
from psycopg.conninfo import make_conninfo

from ..optimizer.errors import RoadstreamError
from .locks import locked
from .programs import postgres_programs

USER = "roadstream"
SETTINGS = """
listen_addresses = ''
max_connections = 300
shared_buffers = 256MB
work_mem = 32MB
max_wal_size = 2GB
random_page_cost = 1.1
jit = off
log_checkpoints = off
"""
LINGERING_S = 30
WAL_SEGMENT_BYTES = 16 << 20


def full_disk(home: Path) -> bool:
    """Whether the embedded database may be unable to write."""
    return shutil.disk_usage(home).free < 2 * WAL_SEGMENT_BYTES


class EmbeddedDatabase:
    def __init__(self, home: Path) -> None:
        self.home, self.data = home, home / "postgres"
        self._owner = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        # Socket paths end at 107 bytes, which a home may exceed.
        digest = hashlib.sha256(os.fsencode(home.resolve())).hexdigest()[:16]
        self._sockets = Path("/tmp") / f"roadstream-{os.geteuid()}-{digest}"
        self.conninfo = make_conninfo(host=str(self._sockets), port=5432, user=USER, dbname="postgres")

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Start the server or join it. The last one out stops it."""
        with (self.home / "users.lock").open("a") as users:
            with locked(self.home / "start.lock"):
                fcntl.flock(users, fcntl.LOCK_SH)
            try:
                self.start()
                yield
            finally:
                with locked(self.home / "start.lock"):
                    fcntl.flock(users, fcntl.LOCK_UN)
                    try:
                        fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    except BlockingIOError:
                        pass
                    else:
                        self._stop()
                        fcntl.flock(users, fcntl.LOCK_UN)

    def start(self) -> None:
        """Does nothing if the server runs."""
        with locked(self.home / "start.lock"):
            self._claim_socket_folder()
            if not self.data.exists():
                self._stop_orphan()
                self._create()
            began = time.monotonic()
            while (state := self._ping()) != pq.Ping.OK:
                if time.monotonic() > began + 120:
                    raise RoadstreamError(f"the database did not start within two minutes; see {self.data}/server.log")
                if state == pq.Ping.REJECT:  # recovering, or stopping
                    time.sleep(0.1)
                    continue
                self._stop()  # it may be running without its socket
                self._claim_socket_folder()
                options = "-w", "-t", "600", "-l", "server.log", "-o", f"-k {self._sockets}"
                try:
                    self._run(self.data, "pg_ctl", "start", *options)
                except RoadstreamError:
                    # A server that was killed holds its lock file until the last of its processes is gone.
                    lingering = (self.data / "postmaster.pid").exists() and not full_disk(self.home)
                    if not lingering or time.monotonic() > began + LINGERING_S:
                        raise
                    time.sleep(0.3)

    def stop(self) -> bool:
        """Returns whether it was running."""
        if not self.data.exists():
            return False
        with locked(self.home / "start.lock"):
            return self._stop()

    def _ping(self) -> int:
        return pq.PGconn.ping(self.conninfo.encode())

    def _stop(self) -> bool:
        pid_file = self.data / "postmaster.pid"
        # After a crash the file's process id may belong to a stranger. Ours works in the data folder.
        running = self._ping() != pq.Ping.NO_RESPONSE or (pid_file.exists() and self._works_here(pid_file))
        if running:
            self._run(self.data, "pg_ctl", "stop", "-w", "-m", "fast")
        shutil.rmtree(self._sockets, ignore_errors=True)
        return running

    def _works_here(self, pid_file: Path) -> bool:
        try:
            return Path("/proc", pid_file.read_text().split()[0], "cwd").samefile(self.data)
        except OSError, IndexError:
            return False

    def _stop_orphan(self) -> None:
        """A home that was deleted while in use leaves a server on our socket. It notices within a minute."""
        if self._ping() != pq.Ping.NO_RESPONSE:
            os.kill(int((self._sockets / ".s.PGSQL.5432.lock").read_text().split()[0]), signal.SIGQUIT)
            while self._ping() != pq.Ping.NO_RESPONSE:
                time.sleep(0.1)

    def _claim_socket_folder(self) -> None:
        """Whoever reaches the socket owns the map."""
        try:
            self._make_private(self._sockets)
        except FileExistsError:
            found = self._sockets.lstat()
            owner = self._owner.pw_uid if self._owner else os.geteuid()
            if found.st_uid != owner or stat.S_IMODE(found.st_mode) != 0o700 or not stat.S_ISDIR(found.st_mode):
                raise RoadstreamError(f"{self._sockets}: is not a private folder of this user; remove it") from None

    def _make_private(self, folder: Path) -> None:
        folder.mkdir(0o700)
        if self._owner:
            os.chown(folder, self._owner.pw_uid, self._owner.pw_gid)

    def _create(self) -> None:
        fresh = self.data.with_suffix(".new")  # so that an interrupted run leaves no half-made cluster
        shutil.rmtree(fresh, ignore_errors=True)
        self._make_private(fresh)
        self._run(fresh, "initdb", "-U", USER, "--auth=trust", "--encoding=UTF8", "--locale=C")
        with (fresh / "postgresql.conf").open("a") as file:
            file.write(SETTINGS)
        fresh.rename(self.data)

    def _run(self, data: Path, program: str, *arguments: str) -> None:
        identity: dict[str, Any] = {}
        reachable = data.resolve()
        if self._owner:
            identity = {"user": self._owner.pw_uid, "group": self._owner.pw_gid, "extra_groups": []}
            if sys.platform == "linux":
                # The child enters the folder as root. Through this name it needs no right to the folders above.
                reachable = Path("/proc/self/cwd")
        result = subprocess.run(
            [postgres_programs() / program, "-D", reachable, *arguments],
            cwd=data,
            env={"PATH": os.defpath, "LC_ALL": "C", "PROJ_DATA": str(postgres_programs().parent / "share/proj")},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            start_new_session=True,  # Ctrl-C is for the command, which then stops the server in order
            **identity,
        )
        if result.returncode and full_disk(self.home):  # then the log has no room for the cause
            raise RoadstreamError(f"the database in {self.data} cannot run: its disk is full")
        if result.returncode:
            log = data / "server.log"
            cause = log.read_text().strip().splitlines()[-3:] if log.exists() else result.stderr.splitlines()
            raise RoadstreamError(f"the database in {data}: {program} failed: {' '.join(cause)}")
