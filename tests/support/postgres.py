"""A real PostgreSQL server on loopback, with a fresh database for whoever asks."""

import contextlib
import itertools
import os
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.needs import TOOLS, free_port, missing


class Postgres:
    def __init__(self, programs, folder):
        self.port, self.password = free_port(), secrets.token_hex(8)
        self._programs, self._folder, self._names = programs, folder, itertools.count()
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        (folder / "password").write_text(self.password)
        if self._user:
            shutil.chown(folder, self._user)
        self._do("initdb", "-U", "owner", "--pwfile=password", "-A", "password", "-E", "UTF8", "-N")
        self.start()

    def _do(self, program, *words):
        command = [self._programs / program, "-D", "data", *words]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, capture_output=True)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync=off"
        self._do("pg_ctl", "start", "-w", "-l", "log", "-o", options)

    def stop(self):
        self._do("pg_ctl", "stop", "-w", "-m", "fast")

    def url(self, database):
        return f"postgresql://owner:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        import psycopg

        name = f"bank{next(self._names)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


@contextlib.contextmanager
def postgres_server():
    places = [*Path("/usr/lib/postgresql").glob("*/bin"), os.environ["PATH"], *TOOLS.glob("*/bin")]
    found = shutil.which("initdb", path=os.pathsep.join(map(str, places))) or missing("PostgreSQL")
    with tempfile.TemporaryDirectory() as folder:  # unlike pytest's, another user can reach it
        server = Postgres(Path(found).parent, Path(folder))
        try:
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def place(request, tmp_path):
    """Where a new bank can be, in each database."""
    if request.param == "sqlite":
        return str(tmp_path / "bank")
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def open_bank(place):
    """Opens that bank anew, as another process would."""
    from oxynb import Bank

    opened = []

    def open_it(**options):
        opened.append(Bank(place, **options))
        return opened[-1]

    yield open_it
    for each in opened:
        each.close()


@pytest.fixture
def bank(open_bank):
    return open_bank()
