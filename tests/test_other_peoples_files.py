"""Root reads files that others control: none may block it, or have it copy or write what it should not."""

import os
from pathlib import Path

import pytest

from support.processes import attached, started
from support.synthetic import BASE, JIT, Recording
from support.tools import PERFLAME, perflame

SECRET = "root:not for anyone else\n"


@pytest.fixture
def secret(tmp_path):
    (tmp_path / "secret").write_text(SECRET)
    return tmp_path / "secret"


def plant(kind, path, secret):
    if kind == "fifo":
        os.mkfifo(path)
    else:
        path.symlink_to("/dev/zero" if kind == "device" else secret)


def collected(folder):
    return [path.read_bytes() for path in folder.glob("perf.data.symbols/**/*") if path.is_file()]


@pytest.mark.parametrize("kind", ["fifo", "device", "link"])
def test_collect_takes_nothing_that_is_planted(tmp_path, secret, kind):
    pid = 4194304 + os.getpid()  # no process has it
    places = [Path(f"/tmp/perf-{pid}.map"), tmp_path / f"jit-{pid}.dump", tmp_path / "library.so"]
    recording = Recording()
    recording.map(pid, JIT, 4096, "//anon")
    recording.map(pid, JIT + 4096, 4096, places[1])
    recording.map(pid, BASE, 4096, f"{tmp_path}/../{tmp_path.name}/library.so")
    recording.sample(pid, [JIT + 8, BASE + 8])
    for place in places:
        plant(kind, place, secret)
    try:
        perflame("collect", recording.save(tmp_path))
    finally:
        places[0].unlink()
    assert [content[:16] for content in collected(tmp_path)] == [b"perflame-symbols"]


@pytest.mark.parametrize("kind", ["fifo", "device", "link"])
def test_record_keeps_no_map_that_is_planted(recorder, build, tmp_path, secret, kind):
    with started(build("jit.c"), "serve") as process:
        process.stdout.readline()
        its_map = Path(f"/tmp/perf-{process.pid}.map")
        its_map.unlink()
        plant(kind, its_map, secret)
        try:
            with attached("-p", process.pid, "--duration", "0.1", cwd=tmp_path) as recording:
                assert recording.wait(30) == 0
        finally:
            its_map.unlink()
    assert collected(tmp_path) and not (tmp_path / "perf.data.symbols/jit").exists()


@pytest.mark.parametrize("link", ["perf.data.symbols", "perf.data.symbols/build-id"])
def test_collect_writes_through_no_link(record, known, tmp_path, link):
    (tmp_path / "perf.data").write_bytes(record(known, "split").read_bytes())
    (tmp_path / "victim").mkdir()
    (tmp_path / link).parent.mkdir(exist_ok=True)
    (tmp_path / link).symlink_to(tmp_path / "victim")
    assert "a link or a file stands" in perflame("collect", cwd=tmp_path, status=1).stderr
    assert not list((tmp_path / "victim").iterdir())


def test_record_writes_through_no_link(recorder, tmp_path, secret):
    (tmp_path / "perf.data").symlink_to(secret)
    perflame("record", "true", cwd=tmp_path)
    assert secret.read_text() == SECRET and not (tmp_path / "perf.data").is_symlink()


def test_an_input_that_shrinks_is_an_error(tmp_path):
    recording = Recording()
    recording.map(1, JIT, 4096, "//anon")
    for _ in range(100_000):
        recording.sample(1, [JIT + 8])
    content, path = recording.to_bytes(), tmp_path / "perf.data"
    for _ in range(20):
        path.write_bytes(content)
        with started(PERFLAME, "fold", path) as process:
            while process.poll() is None and str(path) not in Path(f"/proc/{process.pid}/maps").read_text():
                continue
            os.truncate(path, 0)
            if process.wait(30):
                assert process.returncode == 1 and "shrank" in process.stderr.read()
                return
    pytest.fail("perflame was always done before the file could be cut")
