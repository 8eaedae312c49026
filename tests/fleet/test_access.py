"""URLs, passwords, certificates and schemas."""

import socket

import pytest

from support.clickhouse import PASSWORD
from support.tools import fold, perflame


def error_of(url, *arguments, **options):
    return perflame("fold", "--db", url, *arguments, status=1, **options).stderr


def test_a_wrong_url(real_server, servers, relay):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        assert f"{url}: it cannot be reached" in error_of(url)
        unused.listen()
        assert "silent" in error_of(url, "--db-timeout", "0.1")
    assert f"use port {servers[0].port}" in error_of(f"http://127.0.0.1:{servers[0].native_port}")
    assert "nothing has been pushed to the database typo" in error_of(f"{servers[0].url}/typo")
    assert "such as http://" in error_of(f"127.0.0.1:{servers[0].port}")
    for malformed in ("http://", f"{servers[0].url}x", f"{servers[0].url}/a`b", f"{servers[0].url}/?query=SELECT"):
        assert "--db: " in error_of(malformed)
    for answer in (
        b"200 OK\r\n\r\n<html>",
        b"200 OK\r\n\r\n",
        b"302 Found\r\nLocation: /\r\n\r\n",
        b"404 No\r\n\r\nNo",
    ):
        relay.handle = lambda _, answer=answer: b"HTTP/1.0 " + answer
        assert "does not answer as ClickHouse does" in error_of(relay.url)


def test_a_database_behind_a_path(single, relay, folded):
    single.push(folded("a 1"))
    relay.handle = lambda request: request.path.startswith("/behind/here?") and request.forward()
    assert fold("--db", f"{relay.url}/behind/here?database={single.name}") == {("a",): 1}


def test_the_password_comes_from_the_environment_or_a_file(sharded, folded, tmp_path):
    url = sharded.url.replace("//", "//agent@")
    perflame("push", folded("a 1"), "--db", url, "--cluster", "fleet", env={"PERFLAME_DB_PASSWORD": PASSWORD})
    for text in (PASSWORD, f"{PASSWORD}\n", f"\ufeff{PASSWORD} \r\n\r\n"):
        (tmp_path / "password").write_bytes(text.encode())
        assert fold("--db", url.replace("agent", "reader"), "--password-file", tmp_path / "password") == {("a",): 1}
    assert "absent: " in error_of(url, "--password-file", tmp_path / "absent")
    (tmp_path / "empty").touch()
    assert "it is empty" in error_of(url, "--password-file", tmp_path / "empty")
    push = ["push", folded("b 1"), "--db", url.replace("agent", "reader"), "--password-file", tmp_path / "password"]
    assert "may not" in perflame(*push, status=1).stderr


def test_the_forms_of_a_user_and_a_host(real_server, servers):
    host = servers[0].url.removeprefix("http://")
    for url in (f"a@b.test@{host}", f"a%40b.test@{host}", f"{host}?user=a%40b.test"):
        assert "user a@b.test" in error_of(f"http://{url}")
    for url in (f"/{host}", f"{host}#x"):
        assert "not of the form" in error_of(f"http://{url}")


def test_a_password_is_never_printed(real_server, servers, relay):
    wrong = {"PERFLAME_DB_PASSWORD": "hunter2"}
    errors = [error_of(servers[0].url.replace("//", f"//{user}@"), env=wrong) for user in ("agent", "nobody")]
    assert all("refuses this user or password" in error for error in errors)
    host = servers[0].url.removeprefix("http://")
    for url in (f"agent:hunter2@{host}", f"agent:hunter2/?=@{host}", f"{host}/?user=agent&password=hunter2"):
        errors += [error_of(f"http://{url}"), error_of(url)]
    assert "PERFLAME_DB_PASSWORD" in errors[2]
    relay.handle = lambda _: b"HTTP/1.0 401 No\r\n\r\nhunter2 is wrong"
    assert not any("hunter2" in error for error in [*errors, error_of(relay.url, env=wrong)])


def test_certificates_are_checked(real_server, single, certificate, folded):
    url = f"https://127.0.0.1:{single.servers[0].secure_port}/{single.name}"
    assert "certificate is not trusted" in error_of(url)
    assert "certificate is not trusted" in error_of(url.replace("127.0.0.1", "localhost"), "--ca-file", certificate)
    perflame("push", folded("a 1"), "--db", url, "--ca-file", certificate)
    assert fold("--db", url, env={"SSL_CERT_FILE": str(certificate)}) == {("a",): 1}
    assert "https_port" in error_of(single.url.replace("http:", "https:"))


def test_a_newer_schema_is_left_alone(database, folded):
    database.push(folded("a 1"))
    table = f"{database.name}.schema_version{'_local' * bool(database.cluster)}"
    database.servers[-1].ask(f"INSERT INTO {table} (version) VALUES (2)")
    for command in (["fold"], ["labels"], ["push", folded("b 1")], ["expire", "--before", "2100-01-01"]):
        assert "version 2, which is newer" in perflame(*command, "--db", database.url, status=1).stderr
    assert database.count("profiles") == 1


def test_tables_whose_creation_was_cut_short(single, folded):
    single.push(folded("a 1"))
    single.servers[0].ask(f"TRUNCATE TABLE {single.name}.schema_version")
    assert "nothing has been pushed" in perflame("fold", *single.query, status=1).stderr
    single.push(folded("b 1"))
    assert "b 1" in perflame("fold", *single.query).stdout


@pytest.mark.parametrize("cluster, error", [("typo", "no cluster 'typo'"), ("mirrored", "has replicas")])
def test_a_wrong_cluster(real_server, single, folded, cluster, error):
    assert error in single.push(folded("a 1"), "--cluster", cluster, status=1).stderr
    single.push(folded("a 1"))
    assert "on that server alone" in single.push(folded("a 1"), "--cluster", "fleet", status=1).stderr
