"""`view --firefox`: what it serves, and to whom."""

import contextlib
import http.client
import signal
import subprocess
import time
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from support.judges import convert, firefox_figures, firefox_profiler
from support.synthetic import Scene
from support.tools import BARE, PERFLAME, perflame

PROFILER = "https://profiler.firefox.com"


@pytest.fixture
def recording(tmp_path):
    scene = Scene()
    for leaf in ("parse", "parse", "emit"):
        scene.sample(1, scene.at("main", leaf))
    return scene.save(tmp_path)


@contextlib.contextmanager
def serving(recording, **environment):
    """Gives the link that it prints, and the address inside that. Ctrl-C must end it well."""
    command = [PERFLAME, "view", "--firefox", *recording]
    environment = {**BARE, "BROWSER": "true", **environment}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            link = server.stdout.readline().strip()
            yield link, urlsplit(unquote(link.partition("/from-url/")[2]))
        finally:
            server.send_signal(signal.SIGINT)
        assert server.wait(timeout=30) == 0


def fetch(address, path=None, method="GET", **headers):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", address.port, timeout=30)) as connection:
        connection.request(method, path or address.path, headers=headers)
        response = connection.getresponse()
        return response.status, response.getheader("Access-Control-Allow-Origin"), response.read()


def test_the_browser_gets_a_link_that_the_profiler_can_load(recording, tmp_path):
    browser, opened = tmp_path / "browser", tmp_path / "opened"
    browser.write_text(f'#!/bin/sh\necho "$1" > {opened}.new && mv {opened}.new {opened}\n')
    browser.chmod(0o755)
    with serving(recording, BROWSER=browser) as (link, address):
        assert link.startswith(f"{PROFILER}/from-url/http%3A%2F%2F127.0.0.1%3A")
        deadline = time.monotonic() + 30
        while not opened.exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        assert opened.read_text().strip() == link
        with firefox_profiler(address.geturl()) as ask:
            assert firefox_figures(ask) == {"main": (0, 3), "parse": (2, 2), "emit": (1, 1)}


def test_only_the_profiler_may_read_it(recording, tmp_path):
    profile = convert(recording, "firefox", tmp_path / "profile.json").read_bytes()
    with serving(recording) as (_, address), serving(recording) as (_, other):
        assert fetch(address, Origin=PROFILER) == fetch(address) == (200, PROFILER, profile)
        assert fetch(address, method="OPTIONS", Origin=PROFILER) == (204, PROFILER, b"")
        assert fetch(address, Origin=f"{PROFILER}.test") == fetch(address, Host="rebound.test") == (403, None, b"")
        assert fetch(address, method="POST") == (405, None, b"")
        for path in ("/", "/profile.json", other.path, address.path[:-1], address.path + "/../x"):
            assert fetch(address, path) == (404, None, b"")
        assert len(address.path.split("/")[1]) == 32
        sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
        listening = [row[1] for row in sockets if row[3] == "0A" and row[1].endswith(f":{address.port:04X}")]
        assert listening == [f"0100007F:{address.port:04X}"]


def test_a_profiler_of_ones_own(recording):
    with serving(recording, PROFILER_URL="http://localhost:4242/") as (link, address):
        assert link.startswith("http://localhost:4242/from-url/")
        assert fetch(address, Origin="http://localhost:4242")[0] == 200
        assert fetch(address, Origin=PROFILER)[0] == 403
    assert "PROFILER_URL" in perflame("view", "--firefox", *recording, env={"PROFILER_URL": "x"}, status=1).stderr
