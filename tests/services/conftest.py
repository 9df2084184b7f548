"""Real services, started on loopback. A test skips where one is not installed, except in CI."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import threading
import uuid
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests
import sqlalchemy as sql

from cvn_assets.store.bucket import bucket_from_environment
from tests.small_study import free_port, is_listening, wait_for

REDIS_PASSWORD = "s3cret-of-the-broker"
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


PGBOUNCER = """
[databases]
* = host=127.0.0.1 port={port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {own_port}
unix_socket_dir =
auth_type = plain
auth_file = users
pool_mode = session
default_pool_size = 80
server_idle_timeout = 5
server_login_retry = 1
"""


class Postgres:
    password = "s3cret-of-the-database"

    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.pool_port = self.port
        # PostgreSQL refuses to run as root.
        self.user = "postgres" if os.geteuid() == 0 else None
        (folder / "password").write_text(self.password)
        if self.user:
            shutil.chown(folder, self.user)
        # The default, SCRAM, is made to be slow, and would be a third of each connection's cost.
        self.call("initdb", "--username=cvn", "--pwfile=password", "--auth=md5", "--no-sync", "-EUTF8")

    def call(self, name, *arguments):
        command = [program(name), "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync=off"
        self.call("pg_ctl", "start", "--wait", "--log=log", "-o", options)

    def stop(self):
        self.call("pg_ctl", "stop", "--wait", "--mode=immediate")

    @contextmanager
    def pooling(self):
        """Dagster connects anew for each query, a thousand times a cell, and PostgreSQL forks for each."""
        if not (pgbouncer := shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")):
            yield
            return
        self.pool_port = free_port()
        (self.folder / "users").write_text(f'"cvn" "{self.password}"\n')
        (self.folder / "pool.ini").write_text(PGBOUNCER.format(port=self.port, own_port=self.pool_port))
        with subprocess.Popen([pgbouncer, "--quiet", "pool.ini"], cwd=self.folder, user=self.user) as pool:
            try:
                wait_for(lambda: is_listening(self.pool_port))
                yield
            finally:
                pool.terminate()

    def pooled(self, url):
        """The same database at a fraction of the cost, where PgBouncer is installed.

        Each client still has a session to itself, whose locks and settings end when the client does.
        """
        return url.replace(f":{self.port}/", f":{self.pool_port}/")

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
        with server.pooling():
            yield server
        server.stop()


@contextmanager
def redis_server(folder, port, *listening):
    options = ["--bind", "127.0.0.1", *map(str, listening), "--save", "", "--requirepass", REDIS_PASSWORD]
    with subprocess.Popen(
        [program("redis-server"), *options], cwd=folder, stdout=subprocess.DEVNULL
    ) as server:
        try:
            wait_for(lambda: is_listening(port))
            yield
        finally:
            server.kill()


@pytest.fixture
def redis_url(tmp_path):
    port = free_port()
    with redis_server(tmp_path, port, "--port", port):
        yield f"redis://:{REDIS_PASSWORD}@127.0.0.1:{port}/0"


@pytest.fixture
def tls_redis(tmp_path_factory):
    """Its certificate is its own authority, and names the address 127.0.0.1 and no host."""
    folder, port = tmp_path_factory.mktemp("tls"), free_port()
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=queue"
    command = [program("openssl"), *request.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    files = "--tls-cert-file cert.pem --tls-key-file key.pem --tls-auth-clients no"
    with redis_server(folder, port, "--port", 0, "--tls-port", port, *files.split()):
        url = f"rediss://:{REDIS_PASSWORD}@127.0.0.1:{port}/0"
        yield SimpleNamespace(url=url, certificate=folder / "cert.pem")


class Minio:
    user, password = "s3cret-user", "s3cret-of-the-bucket"

    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.env = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": self.user,
            "AWS_SECRET_ACCESS_KEY": self.password,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }

    def start(self):
        env = {"MINIO_ROOT_USER": self.user, "MINIO_ROOT_PASSWORD": self.password, "HOME": str(self.folder)}
        self.process = subprocess.Popen(
            [program("minio"), "server", "--quiet", "--address", f"127.0.0.1:{self.port}", "data"],
            cwd=self.folder,
            env={**os.environ, **env, "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        health = f"{self.env['AWS_ENDPOINT_URL']}/minio/health/cluster"
        wait_for(lambda: is_listening(self.port) and requests.get(health, timeout=60).ok)

    def stop(self):
        self.process.kill()
        self.process.wait()

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    server = Minio(tmp_path_factory.mktemp("minio"))
    server.start()
    yield server
    server.stop()


@pytest.fixture
def bucket(minio, own_environment):
    """A new bucket, which this process and its children are pointed at, and at no other server."""
    import boto3

    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    name = f"study-{uuid.uuid4().hex}"
    os.environ.update(minio.env, CVN_STORE_URL=f"s3://{name}/studies/one")
    boto3.session.Session().client("s3").create_bucket(Bucket=name)
    return bucket_from_environment()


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

    def start(study, *arguments, cold=False):
        with (study.folder / "servers.log").open("a") as log:
            started.append(study.start(*arguments, stdout=log, stderr=log, start_new_session=True, cold=cold))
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
