"""A flame graph from 1,000 hosts and 100 million samples in ClickHouse, and what those take on disk."""

import itertools
import random
import statistics
import struct
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from support import PERFLAME, ROUNDS, SCRATCH, Contestant, clickhouse, time_once, verdict

SERVICES, RECORDINGS, COPIES, ZONES = 10, 4, 25, 5  # each service has so many recordings, and each of those copies
THREADS, HERTZ, SECONDS = 17, 99, 60
FUNCTIONS, STACKS, DEPTH = 5000, 30000, 30
HOSTS = SERVICES * RECORDINGS * COPIES
SAMPLES = HOSTS * THREADS * HERTZ * SECONDS
CODE = 0x7F00_0000_0000
MOST_SECONDS, MOST_MEGABYTES = 2, 300


def callchains(chance: random.Random) -> list[bytes]:
    """A program's stacks. Each branches off an earlier one, near its leaf."""
    stacks = [chance.sample(range(FUNCTIONS), DEPTH)]
    while len(stacks) < STACKS:
        stacks.append(
            chance.choice(stacks)[: -chance.randint(1, 4)] + chance.sample(range(FUNCTIONS), chance.randint(1, 4))
        )
        stacks[-1] = stacks[-1] if len(stacks[-1]) > DEPTH // 3 else stacks[0]
    chains = ([2**64 - 512, *(CODE + 16 * function + 8 for function in reversed(stack))] for stack in stacks)
    return [struct.pack(f"<{len(chain) + 1}Q", len(chain), *chain) for chain in chains]


def records(chains: list[bytes], chance: random.Random) -> Iterator[tuple[int, bytes]]:
    """Of a perf.data. The Nth hottest stack has 1/N of the samples of the hottest."""
    pid, period = chance.randrange(1000, 1 << 20), 10**9 // HERTZ
    tid_time_and_callchain = 0b100110
    yield 64, struct.pack("<IIQQQ", 1, 128, 0, period, tid_time_and_callchain).ljust(128, b"\0")
    yield 1, struct.pack("<IIQQQ8s", pid, pid, CODE, 1 << 30, 0, b"//anon")
    for thread in range(THREADS):
        yield 3, struct.pack("<II16s", pid, pid + thread, b"worker-%d" % (thread % 4))
    shares = list(itertools.accumulate(1 / rank for rank in range(1, STACKS + 1)))
    for number, chain in enumerate(chance.choices(chains, cum_weights=shares, k=THREADS * HERTZ * SECONDS)):
        yield 9, struct.pack("<IIQ", pid, pid + number % THREADS, 10**12 + number * period // THREADS) + chain


def push(url: str, folder: Path, *options: str) -> None:
    command = [PERFLAME, "push", "--db", url, "--map", "names.map", *options]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def push_recordings(url: str, folder: Path) -> None:
    chance = random.Random(1)
    for service in range(SERVICES):
        names = (f"{CODE + 16 * i:x} 10 service{service}::module{i % 97}::function_{i}\n" for i in range(FUNCTIONS))
        (folder / "names.map").write_text("".join(names))
        chains = callchains(chance)
        for recording in range(RECORDINGS):
            data = (struct.pack("<IHH", kind, 2, 8 + len(body)) + body for kind, body in records(chains, chance))
            (folder / "perf.data").write_bytes(b"PERFILE2" + struct.pack("<Q", 16) + b"".join(data))
            labels = ["env=production", f"host=host{service}-{recording}", f"service=service{service}", "zone=zone0"]
            push(url, folder, *(f"--label={label}" for label in labels))


def copy_hosts(server: clickhouse.Server) -> None:
    """Pushing each would take minutes. A copy has its own keys and labels, and lies too far off to compress better."""
    for table in ("samples", "profiles"):
        columns = [line.split("\t")[0] for line in server.ask(f"DESCRIBE perflame.{table}").splitlines()]
        server.ask(f"CREATE TABLE perflame.pushed_{table} ENGINE = Memory AS SELECT * FROM perflame.{table}")
        for copy in range(1, COPIES):
            changed = {key: f"cityHash64({key}, {copy})" for key in ("series", "upload", "id", "recording")}
            changed["label_values"] = (
                f"[label_values[1], concat(label_values[2], '-{copy}'), label_values[3], 'zone{copy % ZONES}']"
            )
            values = ", ".join(changed.get(column, column) for column in columns)
            server.ask(f"INSERT INTO perflame.{table} SELECT {values} FROM perflame.pushed_{table}")
        server.ask(f"DROP TABLE perflame.pushed_{table}")


def stored(server: clickhouse.Server, database: str, table: str) -> list[int]:
    """Rows and bytes."""
    parts = f"system.parts WHERE active AND database = '{database}' AND table = '{table}'"
    return [int(number) for number in server.ask(f"SELECT sum(rows), sum(bytes_on_disk) FROM {parts}").split()]


def print_sizes(server: clickhouse.Server, folder: Path) -> None:
    for table in ("samples", "profiles", "stacks", "frames"):
        rows, size = stored(server, "perflame", table)
        print(
            f"  {table:9} {rows:11,} rows {size / 1e6:7.1f} MB {size / rows:6.1f} B/row {size / SAMPLES:5.2f} B/sample"
        )
    for resolution in ("10s", "60s"):
        push(f"{server.url}/every_{resolution}", folder, "--resolution", resolution)
        size = stored(server, f"every_{resolution}", "samples")[1]
        print(f"  samples with --resolution {resolution}: {size * HOSTS / SAMPLES:.2f} B/sample")


def draw(url: str, folder: Path, hosts: int, rounds: int, *options: str) -> Contestant:
    """Gives the times and the memory, once it has checked that the graph has all the samples."""
    command = [PERFLAME, "flame", "--db", url, *options]
    summary = subprocess.run(command, cwd=folder, capture_output=True, text=True).stderr
    assert f" {SAMPLES // HOSTS * hosts:,} samples" in summary, summary
    ours = Contestant("perflame flame", command)
    for _ in range(rounds):
        time_once(ours, folder)
    assert not ours.failure, ours.failure
    seconds = statistics.median(ours.seconds)
    spread = f"  ({min(ours.seconds):.2f} to {max(ours.seconds):.2f} s)" if rounds > 1 else ""
    print(f"  flame {' '.join(options):50} {hosts:5,} hosts {seconds:6.2f} s {ours.megabytes:5.0f} MB{spread}")
    return ours


def print_floor(server: clickhouse.Server) -> None:
    """No query over all hosts can be quicker than the server's reading of the columns that it needs."""
    seconds = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        server.ask("SELECT sum(stack), sum(family), sum(comm), sum(sample_count), sum(weight) FROM perflame.samples")
        seconds.append(time.perf_counter() - start)
    print(f"  the server reads those columns, without grouping, in {statistics.median(seconds):.2f} s")


def is_quick(query: Contestant) -> bool:
    return statistics.median(query.seconds) < MOST_SECONDS


def time_queries(server: clickhouse.Server, folder: Path) -> list[bool]:
    host = draw(server.url, folder, 1, ROUNDS, "--where", "host=host3-1-7")
    service = draw(server.url, folder, HOSTS // SERVICES, ROUNDS, "--where", "service=service3")
    draw(server.url, folder, HOSTS // SERVICES, 1, "--where", "service=service3", "--group", "label:zone")
    draw(server.url, folder, HOSTS // ZONES, 1, "--where", "zone=zone2")
    fleet = draw(server.url, folder, HOSTS, ROUNDS, "--where", "env=production")
    print_floor(server)
    return [
        verdict(f"{MOST_SECONDS} s for a host and for a service", is_quick(host) and is_quick(service)),
        verdict(f"{MOST_SECONDS} s for {HOSTS:,} hosts", is_quick(fleet)),
        verdict(f"{MOST_MEGABYTES} MB for {HOSTS:,} hosts", fleet.megabytes < MOST_MEGABYTES),
    ]


def run() -> list[bool]:
    if not clickhouse.PROGRAM and not clickhouse.CHDB:
        print("  skipping it: clickhouse-server is not installed")
        return []
    with tempfile.TemporaryDirectory(dir=SCRATCH) as name, clickhouse.running(Path(name), 1) as [server]:
        folder = Path(name)
        push_recordings(server.url, folder)
        copy_hosts(server)
        clickhouse.wait_until(lambda: not server.count("system.merges"), 600)
        print(f"{HOSTS:,} hosts, {SAMPLES:,} samples, ClickHouse {server.ask('SELECT version()')} on the same cores")
        print_sizes(server, folder)
        return time_queries(server, folder)
