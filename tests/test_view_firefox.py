"""`view --firefox`: what it serves, and to whom."""

import contextlib
import http.client
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from support.binaries import build_id, functions
from support.judges import convert, firefox_figures, firefox_profiler
from support.synthetic import Event, Recording, Scene
from support.tools import BARE, PERFLAME, PROGRAMS, need, perflame, tool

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
            yield link, urlsplit(unquote(urlsplit(link).path.partition("/from-url/")[2]))
        finally:
            server.send_signal(signal.SIGINT)
        assert server.wait(timeout=30) == 0


def fetch(address, path=None, method="GET", body=None, **headers):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", address.port, timeout=30)) as connection:
        connection.request(method, path or address.path, body, headers=headers)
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


def api_of(link):
    return urlsplit(parse_qs(urlsplit(link).query)["symbolServer"][0])


def query(link, path, request):
    api = api_of(link)
    body = request if isinstance(request, bytes) else json.dumps(request)
    status, origin, answer = fetch(api, api.path + path, "POST", body, Origin=PROFILER)
    assert (status, origin) == (200, PROFILER)
    return json.loads(answer)


def instructions_of(program, name):
    """The address and the mnemonic of each, by objdump."""
    listing = tool(need("objdump"), f"--disassemble={name}", "--no-show-raw-insn", program)
    return [(int(address, 16), word) for address, word in re.findall(r"^ +([0-9a-f]+):\t(\S+)", listing, re.MULTILINE)]


def handle_of(ask, name):
    return next(row["functionHandle"] for row in ask("thread", "functions")["functions"] if row["name"] == name)


@pytest.fixture
def divided(tmp_path):
    """A program at a fixed address, with three samples at the division in churns and one at its start."""
    source, program = shutil.copy(PROGRAMS / "annotated.c", tmp_path), tmp_path / "program"
    tool(need("gcc"), "-O2", "-g", "-no-pie", "-Wl,--build-id", source, "-o", program)
    code = instructions_of(program, "churns")
    division = next(address for address, word in code if "div" in word)
    base = int(re.search(r"LOAD +\S+ (\S+)", tool(need("readelf"), "-lW", program))[1], 16)
    recording = Recording(Event())
    recording.map_binary(1, program, base=0, build_id=build_id(program))
    for address in (division, division, division, code[0][0]):
        recording.sample(1, [address])
    return recording.save(tmp_path), program, base, division


def test_the_profiler_shows_source_and_assembly_under_our_names(divided, tmp_path):
    recording, program, base, division = divided
    code, source = instructions_of(program, "churns"), (tmp_path / "annotated.c").read_text()
    (tmp_path / "moved").mkdir()
    shutil.move(tmp_path / "annotated.c", tmp_path / "moved")
    with serving([recording, "--source-dir", tmp_path / "moved"]) as (link, _), firefox_profiler(link) as ask:
        assert firefox_figures(ask) == {"churns": (1, 4), "hashes": (0, 3), "mixes": (3, 3)}
        shown = ask("function", "annotate", handle_of(ask, "mixes"), "--mode", "all", "--context", "file")
    assert shown["warnings"] == []
    lines = shown["srcAnnotation"]["lines"]
    assert "\n".join(line["sourceText"] for line in lines) == source
    assert [line["selfSamples"] for line in lines if "the costly line" in line["sourceText"]] == [3]
    (symbol,) = shown["asmAnnotations"]
    assert (symbol["symbolName"], symbol["functionSize"]) == ("churns", functions(program)["churns"][1])
    rows = symbol["instructions"]
    assert [row["address"] + base for row in rows] == [address for address, _ in code]
    weights = {row["address"] + base: row["selfSamples"] for row in rows if row["selfSamples"]}
    assert weights == {division: 3, code[0][0]: 1}
    assert "div" in next(row["decodedString"] for row in rows if row["selfSamples"] == 3)
    assert any(row["decodedString"].endswith("<clock@plt>") for row in rows)


def test_the_api_gives_only_what_the_profile_names(divided, tmp_path):
    recording, program, base, division = divided
    source, other = tmp_path / "annotated.c", tmp_path / "other.c"
    other.write_text("not in the profile\n")
    source.write_bytes("\tint größe;\r\n".encode())
    with serving([recording]) as (link, address):
        (library,) = json.loads(fetch(address)[2])["libs"]
        by_debug_id = {"debugName": library["debugName"], "debugId": library["breakpadId"]}
        wanted = {**by_debug_id, "moduleOffset": hex(division - base), "file": str(source)}
        assert query(link, "/source/v1", wanted) == {
            "symbolsLastModified": None,
            "sourceLastModified": None,
            "file": str(source),
            "source": "\tint größe;\r\n",
        }
        for change in ({"file": str(other)}, {"moduleOffset": "0x1"}, {"moduleOffset": 1}, {"debugId": "0" * 33}):
            assert list(query(link, "/source/v1", {**wanted, **change})) == ["error"]
        os.remove(source)
        assert "--source-dir" in query(link, "/source/v1", wanted)["error"]

        code = instructions_of(program, "churns")
        start, size = code[0][0], code[3][0] - code[0][0]
        part = {"name": "program", "codeId": library["codeId"], "startAddress": hex(start - base), "size": hex(size)}
        answer = query(link, "/asm/v1", part)
        assert (answer["startAddress"], answer["size"]) == (part["startAddress"], part["size"])
        assert answer["arch"] == os.uname().machine
        assert [(start + offset, text.split()[0]) for offset, text in answer["instructions"]] == code[:3]
        for change in ({"continueUntilFunctionEnd": True}, {"size": "0xffffff"}):
            assert len(query(link, "/asm/v1", {**part, **change})["instructions"]) == len(code)
        unsampled = hex(functions(program)["main"][0] - base)
        for change in ({"startAddress": unsampled}, {"size": "-1"}, {"codeId": ""}):
            assert list(query(link, "/asm/v1", {**part, **change})) == ["error"]
        for text in (b"", b"{", b"[]", b"[" * 1000):
            assert list(query(link, "/asm/v1", text)) == ["error"]

        path, body = api_of(link).path + "/asm/v1", json.dumps(part)
        assert fetch(address, path, "POST", body, Origin=f"{PROFILER}.test") == (403, None, b"")
        assert fetch(address, "/asm/v1", "POST", body) == (404, None, b"")
        assert fetch(address, path) == (405, None, b"")
        assert fetch(address, path, "POST", " " * 100_000) == (413, None, b"")

        program.write_bytes(b"")
        assert "has been overwritten" in query(link, "/asm/v1", part)["error"]


def test_the_profiler_shows_a_scripts_source(ours, tmp_path):
    script = tmp_path / "spin.py"
    script.write_text("import time\ndef spins():\n    while time.thread_time() < 0.3: sum(range(999))\nspins()\n")
    with serving([ours(sys.executable, script)]) as (link, _), firefox_profiler(link) as ask:
        shown = ask("function", "annotate", handle_of(ask, "spins (spin.py)"), "--mode", "src", "--context", "0")
    hottest = max(shown["srcAnnotation"]["lines"], key=lambda line: line["totalSamples"])
    assert hottest["sourceText"] == script.read_text().splitlines()[2]
