import contextlib
import socket
import subprocess
from pathlib import Path

import pytest

from support import clickhouse
from support.tools import fold, need, perflame

ZOOKEEPER = Path("/usr/share/java/zookeeper.jar")


def test_expire_drops_whole_days_and_the_stacks_of_whole_months(database, folded):
    dates = {"january": "2020-01-31 23:59Z", "first": "2020-02-01 23:59Z", "second": "2020-02-02 00:00Z", "new": "now"}
    database.push(*(folded(f"shared 1\n{name} 1", date) for name, date in dates.items()))
    expire = ["expire", "--db", database.url]
    assert "would drop 2 recordings" in perflame(*expire, "--before", "2020-02-02 18:00Z", "--dry-run").stderr
    assert fold(*database.query).total() == 8
    perflame(*expire, "--before", "2020-02-02 18:00Z")
    assert fold(*database.query) == {("shared",): 2, ("second",): 1, ("new",): 1}
    assert (database.count("samples"), database.count("stacks")) == (4, 5)
    perflame(*expire, "--keep", "30d")
    assert fold(*database.query) == {("shared",): 1, ("new",): 1}
    assert (database.count("samples"), database.count("stacks"), database.count("frames")) == (2, 2, 3)


@pytest.fixture
def keeper(real_server, tmp_path):
    """A server's settings for it."""
    if not ZOOKEEPER.exists():
        pytest.skip("libzookeeper-java is not installed")
    [port] = clickhouse.free_ports(1)
    settings = f"clientPortAddress=127.0.0.1 clientPort={port} dataDir={tmp_path} admin.enableServer=false forceSync=no"
    (tmp_path / "zoo.cfg").write_text(settings.replace(" ", "\n"))
    java = [need("java"), "-XX:TieredStopAtLevel=1", "-Dzookeeper.jmx.log4j.disable=true", "-cp", ZOOKEEPER]
    command = [*java, "org.apache.zookeeper.server.ZooKeeperServerMain", tmp_path / "zoo.cfg"]

    def answers():
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), 5) as connection:
            connection.sendall(b"srvr")
            return b"standalone" in connection.makefile("rb").read()

    with subprocess.Popen(command, preexec_fn=clickhouse.die_with_parent) as process:
        try:
            clickhouse.wait_until(answers)
            node = f"<node><host>127.0.0.1</host><port>{port}</port></node>"
            yield f"<zookeeper>{node}</zookeeper><distributed_ddl><path>/ddl</path></distributed_ddl>"
        finally:
            process.kill()


def test_a_keeper_passes_statements_to_the_shards(keeper, folded, tmp_path):
    with clickhouse.running(tmp_path, 2, lambda _: keeper) as (first, second):
        files = [folded("old 1", "2020-01-01"), folded("new 1")]
        perflame("push", *files, "--db", first.url, "--cluster", "fleet")
        perflame("expire", "--db", second.url, "--keep", "7d")
        assert fold("--db", second.url) == {("new",): 1}
        assert "ON CLUSTER" in first.ask("SELECT value FROM system.zookeeper WHERE path = '/ddl'")
