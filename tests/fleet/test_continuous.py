"""record --every --db."""

import contextlib
import subprocess
import sys

import pytest

from support.clickhouse import PASSWORD, wait_until
from support.tools import BARE, PERFLAME, ROOT, fold, need, perflame

# Each page fault is a sample, and the program knows how many it has had. It goes on until its input ends.
FAULTS = """
import mmap, os, resource, select, sys
while not select.select([sys.stdin], [], [], 0.01)[0]:
    mmap.mmap(-1, 100 << 12).write(bytes(100 << 12))
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt, flush=True)
os._exit(0)
"""
EACH_FAULT = ["--every", "200ms", "-e", "page-faults", "-c", "1", "--call-graph", "none"]


def away(_):
    return b"HTTP/1.0 503 Service Unavailable\r\n\r\n"


@pytest.fixture
def spool(tmp_path):
    return tmp_path / "spool"


@pytest.fixture
def recording(recorder, single, relay, spool):
    @contextlib.contextmanager
    def start(*options):
        store = ["--db", f"{relay.url}/{single.name}", "--spool", spool, "--label", "run=1"]
        command = [PERFLAME, "record", *EACH_FAULT, *store, *options, "--", sys.executable, "-S", "-c", FAULTS]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, env=BARE, text=True, **pipes) as process:
            yield process

    return start


def parcels(spool):
    return sorted(spool.glob("*.parcel.gz"))


def pushes(relay):
    return sum(sql.startswith("INSERT INTO profiles") for sql in relay.statements)


@pytest.mark.threads
def test_no_sample_is_lost_between_periods_or_while_the_server_is_away(recording, single, relay, spool):
    forward = relay.handle
    with recording() as process:
        wait_until(lambda: pushes(relay) >= 2)
        relay.handle = away
        wait_until(lambda: len(parcels(spool)) >= 3)
        relay.handle = forward
        wait_until(lambda: not parcels(spool))
        faults, messages = process.communicate(timeout=60)
    assert process.returncode == 0 and messages.count("Until it is back") == 1 and "caught up" in messages
    # Those before the exec are counted but not sampled. A period has 2,000.
    assert fold(*single.query, "--where", "run=1").total() == pytest.approx(int(faults), abs=500)
    assert single.count("profiles") >= 5 and not list(spool.iterdir())


def test_the_spool_keeps_the_newest_within_its_cap(recording, single, relay, spool):
    relay.handle, seen = away, set()

    def has_dropped():
        seen.update(present := parcels(spool))
        return len(seen) > len(present) + 1

    with recording("--spool-size", "3K") as process:
        wait_until(has_dropped)
        _, messages = process.communicate(timeout=60)
    left = parcels(spool)
    assert "the spool is full" in messages and "not stored yet" in messages
    assert left and sum(path.stat().st_size for path in spool.iterdir()) <= 3072 and min(left) > min(seen)
    single.push(*left)
    assert single.count("profiles") == len(left)


def test_the_next_run_sends_what_a_killed_one_left(recording, single, relay, spool):
    forward, relay.handle = relay.handle, away
    with recording("--label", "run=killed") as process:
        wait_until(lambda: len(parcels(spool)) >= 2)
        assert "another recorder" in perflame("record", "--db", single.url, "--spool", spool, "true", status=1).stderr
        process.kill()
    relay.handle = forward
    damaged, *whole = parcels(spool)
    damaged.write_bytes(damaged.read_bytes()[:-20])
    (spool / f".perflame-{process.pid}-9.tmp").write_text("half a parcel")
    assert list(spool.glob("perflame-period-*"))
    done = perflame("record", "--db", single.url, "--spool", spool, "true")
    assert "cannot be read" in done.stderr and [path.suffix for path in spool.iterdir()] == [".unread"]
    labels = perflame("labels", *single.query, "--tsv").stdout
    assert f"run\tkilled\t{len(whole)}\t" in labels


def test_a_wrong_password_stops_it_and_a_right_one_stays_ours(real_server, recorder, single, known, tmp_path):
    record = ["record", "--db", single.url.replace("//", "//agent@"), "--", "sh", "-c", f"env; {known} split"]
    done = perflame(*record, status=1, env={"HOME": tmp_path})
    assert "refuses this user or password" in done.stderr and not done.stdout
    done = perflame(*record, env={"HOME": tmp_path, "PERFLAME_DB_PASSWORD": PASSWORD}, cwd=tmp_path)
    assert "HOME" in done.stdout and "PASSWORD" not in done.stdout
    assert fold(*single.query).share("heavy") > 0.3
    assert {path for path in tmp_path.rglob("*") if path.is_file()} <= {tmp_path / ".cache/perflame/kernel/kallsyms"}


def test_the_systemd_units_are_sound(tmp_path):
    for unit in (ROOT / "packaging").glob("perflame*.[st]*"):
        (tmp_path / unit.name).write_text(unit.read_text().replace("ExecStart=perflame", f"ExecStart={PERFLAME}"))
    done = subprocess.run([need("systemd-analyze"), "verify", *tmp_path.iterdir()], capture_output=True, text=True)
    assert done.returncode == 0 and "perflame" not in done.stderr, done.stderr
