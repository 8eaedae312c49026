"""Real ClickHouse servers on loopback. The benchmark uses this too, so it needs no pytest."""

import contextlib
import ctypes
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

PROGRAM = shutil.which("clickhouse-server", path=f"{os.environ['PATH']}:/usr/sbin")
# The folder that has the package chdb. If it is set, that engine stands in for the program.
CHDB = os.environ.get("PERFLAME_CHDB")
# A zone far from UTC, where a date that depends on it goes wrong.
TIME_ZONE = "Pacific/Auckland"
PASSWORD = "s3cret:'\"&= pass"
# Each but the default has the password. Their names are those of their settings.
USERS = {
    "default": "",
    "agent": "",
    "reader": "<readonly>1</readonly>",
    "careless": "<skip_unavailable_shards>1</skip_unavailable_shards>",
}
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_ports(count):
    with contextlib.ExitStack() as sockets:
        return [sockets.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def die_with_parent():
    ctypes.CDLL(None).prctl(1, signal.SIGKILL)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def users_xml():
    password = PASSWORD.replace("&", "&amp;")
    profiles = "".join(f"<{name}>{settings}</{name}>" for name, settings in USERS.items())
    users = "".join(
        f"<{name}><password>{password * (name != 'default')}</password><profile>{name}</profile><quota>default</quota>"
        f"<networks><ip>127.0.0.1</ip></networks></{name}>"
        for name in USERS
    )
    return f"<yandex><profiles>{profiles}</profiles><quotas><default/></quotas><users>{users}</users></yandex>"


class Server:
    def __init__(self, folder, http_port, native_port, settings):
        self.folder, self.port, self.native_port, self.process = folder, http_port, native_port, None
        self.url = f"http://127.0.0.1:{http_port}"
        folder.mkdir()
        (folder / "users.xml").write_text(users_xml())
        (folder / "config.xml").write_text(
            "<yandex><logger><console>1</console><level>warning</level></logger><listen_host>127.0.0.1</listen_host>"
            f"<path>{folder}/</path><http_port>{http_port}</http_port><tcp_port>{native_port}</tcp_port>"
            "<users_config>users.xml</users_config><mark_cache_size>268435456</mark_cache_size>"
            f"<timezone>{TIME_ZONE}</timezone>{settings}</yandex>"
        )

    def launch(self):
        command, environment = [PROGRAM, f"--config-file={self.folder}/config.xml"], None
        if CHDB:
            command = [sys.executable, Path(__file__).with_name("chdb_server.py"), self.folder, str(self.port)]
            environment = os.environ | {"PYTHONPATH": CHDB, "TZ": TIME_ZONE}
        with open(self.folder / "log", "a") as log:
            self.process = subprocess.Popen(
                command, cwd=self.folder, env=environment, stdout=log, stderr=log, preexec_fn=die_with_parent
            )

    def answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()[-2000:]
        with contextlib.suppress(OSError):
            return self.ask("SELECT 1")

    def start(self):
        self.launch()
        wait_until(self.answers)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    @contextlib.contextmanager
    def down(self):
        self.kill()
        try:
            yield
        finally:
            self.start()

    def ask(self, sql):
        try:
            with DIRECT.open(self.url, sql.encode(), timeout=300) as answer:
                return answer.read().decode().strip()
        except urllib.error.HTTPError as error:
            raise RuntimeError(error.read().decode()) from None

    def count(self, table):
        return int(self.ask(f"SELECT count() FROM {table}"))


@contextlib.contextmanager
def running(folder, count, settings=lambda number: ""):
    """Servers that are the shards of the cluster `fleet`, and the replicas of the cluster `mirrored`."""
    ports = free_ports(2 * count)
    replicas = [f"<replica><host>127.0.0.1</host><port>{port}</port></replica>" for port in ports[count:]]
    shards = "".join(f"<shard>{replica}</shard>" for replica in replicas)
    clusters = f"<fleet>{shards}</fleet><mirrored><shard>{''.join(replicas)}</shard></mirrored>"
    common = f"<remote_servers>{clusters}</remote_servers>"
    servers = [Server(folder / f"server{i}", ports[i], ports[count + i], common + settings(i)) for i in range(count)]
    try:
        for server in servers:
            server.launch()
        for server in servers:
            wait_until(server.answers)
        yield servers
    finally:
        for server in servers:
            server.kill()
            shutil.rmtree(server.folder, ignore_errors=True)
