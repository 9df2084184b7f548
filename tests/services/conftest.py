"""Real services, started on loopback. A test skips where one is not installed, except in CI."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import threading
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import sqlalchemy as sql

from tests.small_study import free_port, is_listening, wait_for

QUIET_CHROMIUM = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def program(name):
    debian = os.pathsep.join(map(str, Path("/usr/lib/postgresql").glob("*/bin")))
    if found := shutil.which(name) or shutil.which(name, path=debian):
        return found
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")


class Postgres:
    password = "s3cret-of-the-database"

    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        # PostgreSQL refuses to run as root.
        self.user = "postgres" if os.geteuid() == 0 else None
        (folder / "password").write_text(self.password)
        if self.user:
            shutil.chown(folder, self.user)
        self.call("initdb", "--username=cvn", "--pwfile=password", "--auth=password", "--no-sync", "-EUTF8")

    def call(self, name, *arguments):
        command = [program(name), "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync=off"
        self.call("pg_ctl", "start", "--wait", "--log=log", "-o", options)

    def stop(self):
        self.call("pg_ctl", "stop", "--wait", "--mode=immediate")

    def new_database(self):
        name = f"study_{uuid.uuid4().hex}"
        self.query(self.url("postgres"), f"create database {name}")
        return self.url(name)

    def url(self, name):
        return f"postgresql://cvn:{self.password}@127.0.0.1:{self.port}/{name}"

    def query(self, url, statement):
        url = sql.make_url(url).set(drivername="postgresql+psycopg2")
        with sql.create_engine(
            url, poolclass=sql.NullPool, isolation_level="AUTOCOMMIT"
        ).connect() as database:
            result = database.execute(sql.text(statement))
            return result.all() if result.returns_rows else None

    def dump(self, url):
        return subprocess.run([program("pg_dump"), url], capture_output=True, text=True, check=True).stdout


@pytest.fixture(scope="session")
def postgres():
    program("initdb")
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(Path(folder))
        server.start()
        yield server
        server.stop()


@pytest.fixture
def redis_url(tmp_path):
    port, password = free_port(), "s3cret-of-the-broker"
    options = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--requirepass", password]
    with subprocess.Popen(
        [program("redis-server"), *options], cwd=tmp_path, stdout=subprocess.DEVNULL
    ) as server:
        wait_for(lambda: is_listening(port))
        yield f"redis://:{password}@127.0.0.1:{port}/0"
        server.kill()


@pytest.fixture
def webhook():
    """Keeps the messages that it accepts, and counts those that it refuses while `is_down`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            (server.refused if server.is_down else server.messages).append(body["message"])
            self.send_response(503 if server.is_down else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.messages, server.refused, server.is_down = [], [], False
        server.url = f"json://127.0.0.1:{server.server_port}/s3cret-of-the-webhook"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def serve():
    """Start a long-lived `cvn` command, logging to the study's folder. Whatever is left of it is killed."""
    started = []

    def start(study, *arguments):
        with (study.folder / "servers.log").open("a") as log:
            started.append(study.start(*arguments, stdout=log, stderr=log, start_new_session=True))
        return started[-1]

    yield start
    for process in started:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET_CHROMIUM)
        opened = browser.new_page(viewport={"width": 1500, "height": 950})
        opened.set_default_timeout(120_000)
        yield opened
