import itertools
from dataclasses import dataclass

import pytest

from support import clickhouse
from support.relay import Relay
from support.skips import Lack, require
from support.tools import perflame, tool

DATABASES = (f"test{number}" for number in itertools.count())


@dataclass
class Database:
    servers: list
    name: str
    cluster: tuple

    @property
    def url(self):
        return f"{self.servers[0].url}/{self.name}"

    @property
    def query(self):
        """Through the last shard, which did not create the tables."""
        return "--db", f"{self.servers[-1].url}/{self.name}"

    def push(self, *arguments, **options):
        return perflame("push", *arguments, "--db", self.url, *self.cluster, **options)

    def count(self, table):
        return self.servers[0].count(f"{self.name}.{table}")


@pytest.fixture(scope="package")
def installed():
    if not clickhouse.PROGRAM and not clickhouse.CHDB:
        pytest.skip("clickhouse-server is not installed")


@pytest.fixture
def real_server(installed):
    """For tests of what chdb lacks."""
    require(not clickhouse.CHDB, Lack.CLICKHOUSE_SERVER)


@pytest.fixture(scope="package")
def certificate(tmp_path_factory):
    """For 127.0.0.1 alone, with its key beside it."""
    folder = tmp_path_factory.mktemp("certificate")
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem"]
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    tool("openssl", "req", "-x509", *key, *subject, "-out", "certificate.pem", cwd=folder)
    return folder / "certificate.pem"


@pytest.fixture(scope="package")
def servers(installed, certificate, tmp_path_factory):
    """The first also speaks HTTPS."""
    [port] = clickhouse.free_ports(1)
    tls = f"""<https_port>{port}</https_port><openSSL><server><verificationMode>none</verificationMode>
        <certificateFile>{certificate}</certificateFile><privateKeyFile>{certificate.parent}/key.pem</privateKeyFile>
        </server></openSSL>"""
    folder, count = tmp_path_factory.mktemp("clickhouse"), 1 if clickhouse.CHDB else 2
    with clickhouse.running(folder, count, lambda number: "" if number else tls) as running:
        running[0].secure_port = port
        yield running


def new_database(servers, is_sharded):
    database = Database(servers if is_sharded else servers[:1], next(DATABASES), ("--cluster", "fleet") * is_sharded)
    yield database
    for server in database.servers:
        server.ask(f"DROP DATABASE IF EXISTS {database.name}")


@pytest.fixture
def single(servers):
    yield from new_database(servers, False)


@pytest.fixture
def sharded(real_server, servers):
    yield from new_database(servers, True)


@pytest.fixture
def sharded_if_possible(servers):
    yield from new_database(servers, len(servers) > 1)


@pytest.fixture(params=["single", pytest.param("sharded", marks=pytest.mark.unsanitized)])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def relay(servers):
    relay = Relay(servers[0])
    yield relay
    relay.close()


@pytest.fixture
def folded(tmp_path):
    """Writes folded stacks to a new file, which has that date."""
    names = (tmp_path / f"{number}.folded" for number in itertools.count())

    def write(text, date=None):
        path = next(names)
        path.write_text(text + "\n")
        if date:
            tool("touch", "-d", date, path)
        return path

    return write
