"""A profile counts once, and whole, whatever breaks."""

import gzip
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.clickhouse import PASSWORD
from support.synthetic import Event, Scene
from support.tools import BARE, PERFLAME, fold, perflame


@pytest.fixture
def two_events(tmp_path):
    scene = Scene(Event(), Event("page-faults", config=2))
    for number in range(200):
        scene.sample(1, scene.at("main", f"leaf{number % 50}"), event=number % 2)
    return scene.save(tmp_path)


def stored(database, host):
    done = perflame(
        "fold", *database.query, "--event", "all", "--weight=samples", f"--where=host={host}", status=(0, 1)
    )
    assert "has no samples" in done.stderr if done.returncode else "lost" not in done.stderr
    return sum(int(line.split()[-1]) for line in done.stdout.splitlines())


def test_a_profile_counts_once(database, folded, tmp_path):
    file = folded("a;b 5", "2026-01-31 12:00Z")
    (tmp_path / "copy.gz").write_bytes(gzip.compress(file.read_bytes()))
    assert "stored 5 samples" in database.push(file).stderr
    assert database.push(file, tmp_path / "copy.gz").stderr.count("already") == 2
    assert "already" in database.push("-", stdin=None, input=file.read_text()).stderr
    database.push(folded("a;c 5"))
    assert fold(*database.query) == {("a", "b"): 5, ("a", "c"): 5}


def test_pushes_that_race_to_create_the_tables_count_once(database, two_events):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: database.push(*two_events, "--label", "host=h"), range(4)))
    assert stored(database, "h") == 200


def test_better_names_replace_worse(single, two_events):
    single.push(two_events[0])
    assert "in place of" in single.push(*two_events).stderr
    assert fold(*single.query) == fold(*two_events)


def test_parts_of_an_input_replace_each_other(single, tmp_path):
    """The two threads differ only in their ids."""
    scene = Scene()
    for tid in (2, 3):
        scene.name(1, "worker", tid=tid)
        for name in ("parse", "emit"):
            scene.sample(1, scene.at("main", name), tid=tid)
    file = scene.save(tmp_path)
    single.push(*file)
    for part in (["--focus", "parse"], ["--tid", 2], ["--tid", 3], []):
        assert "in place of" in single.push(*file, *part).stderr
        assert fold(*single.query, "--group", "thread") == fold(*file, *part, "--group", "thread")


def test_a_client_that_is_killed_at_any_insert(database, relay, two_events, folded):
    """The request is cut in the middle, or is whole but gets no answer."""
    database.push(folded("other 1"))

    def kill_client(table, turn, share, *arguments):
        def handle(request):
            if sum(sql.startswith(f"INSERT INTO {table}") for sql in relay.statements) < turn:
                return request.forward()
            request.forward(share)
            client.kill()

        relay.handle, relay.statements = handle, []
        command = [PERFLAME, "push", *arguments, "--db", f"{relay.url}/{database.name}"]
        client = subprocess.Popen(command, env=BARE, stderr=subprocess.DEVNULL)
        assert client.wait(60) == -signal.SIGKILL

    push = [*two_events, "--label", "host=h"]
    for table, turn in [("frames", 1), ("stacks", 1), ("samples", 1), ("samples", 2), ("profiles", 1)]:
        for share in (0.5, 1):
            kill_client(table, turn, share, *push)
            assert stored(database, "h") == (200 if (table, share) == ("profiles", 1) else 0)
    assert "already" in database.push(*push).stderr
    assert fold(*database.query, "--where", "host=h") == fold(*two_events)


def test_the_rows_of_two_events_cannot_be_parted(single, relay, two_events, folded):
    single.push(folded("other 1"))

    def cut_everywhere(request):
        if not request.sql.startswith("INSERT INTO profiles"):
            return request.forward()
        for size in range(1, len(request.body)):
            request.forward((size + 0.5) / len(request.body))

    relay.handle = cut_everywhere
    perflame("push", *two_events, "--db", f"{relay.url}/{single.name}", status=1)
    assert single.count("profiles") == 1


def test_a_server_that_is_killed_in_mid_push(database, relay, two_events, folded):
    database.push(folded("other 1"))
    server = database.servers[-1]

    def kill_server(request):
        answer = request.forward()
        if request.sql.startswith("INSERT INTO samples"):
            server.kill()
        return answer

    relay.handle = kill_server
    perflame("push", *two_events, "--label", "host=h", "--db", f"{relay.url}/{database.name}", status=1)
    server.start()
    assert database.count("samples") > 1 and stored(database, "h") == 0
    database.push(*two_events, "--label", "host=h")
    assert stored(database, "h") == 200


def test_a_proxy_that_repeats_requests_doubles_nothing(single, relay, two_events):
    push = ["push", *two_events, "--label", "host=h", "--db", f"{relay.url}/{single.name}"]
    relay.handle = lambda request: request.forward() and request.forward()
    assert "do not count" in perflame(*push, status=1).stderr
    relay.handle = lambda request: ("INTO samples" in request.sql or request.forward()) and request.forward()
    perflame(*push)
    assert stored(single, "h") == 200


@pytest.mark.parametrize("count", [2**63, 2**64 - 1])
def test_sums_that_overflow_are_refused(single, relay, folded, count):
    single.push(folded("a 123456789\nb 5"))

    def damage(request):
        answer = request.forward()
        is_sum = "sum(sample_count)" in request.sql and "FROM samples" in request.sql
        return answer.replace((123456789).to_bytes(8, "little"), count.to_bytes(8, "little")) if is_sum else answer

    relay.handle = damage
    assert "more than 2^63" in perflame("fold", "--db", f"{relay.url}/{single.name}", status=1).stderr


def test_an_event_that_is_not_shown_cannot_overflow_the_servers_sum(single, tmp_path):
    scene = Scene(Event(), Event("page-faults", config=2))
    scene.sample(1, scene.at("main"))
    for number in range(257):
        scene.sample(1, scene.at(f"f{number}"), event=1, period=2**56)
    push = ["push", *scene.save(tmp_path), "--label", "host=h", *single.query]
    assert "page-faults add up to more than 2^63" in perflame(*push, status=1).stderr
    perflame(*push, "--event", "cpu-clock")
    assert stored(single, "h") == 1


def test_a_shard_that_is_down_is_an_error(sharded, folded):
    file = folded("a 1")
    sharded.push(file)
    careless = sharded.url.replace("//", "//careless@")
    with sharded.servers[1].down():
        for command in (["fold"], ["labels"], ["push", file], ["expire", "--keep", "0d"]):
            done = perflame(*command, "--db", careless, status=1, env={"PERFLAME_DB_PASSWORD": PASSWORD})
            assert "a shard is down" in done.stderr and not done.stdout
        new = ["push", file, "--db", f"{sharded.url}_new", "--cluster", "fleet"]
        assert f":{sharded.servers[1].native_port} is down" in perflame(*new, status=1).stderr
    assert "a shard lacks" in perflame("fold", "--db", f"{sharded.url}_new", status=1).stderr
    assert "--cluster" in perflame(*new[:-2], status=1).stderr
    perflame(*new)
    assert fold("--db", f"{sharded.url}_new") == fold(*sharded.query) == {("a",): 1}


def test_a_lost_frame_costs_only_the_stacks_that_have_it(single, folded):
    single.push(folded("a;lost 1\na;lost;b 2\na;lost;c 4\na 8\na;b 16"))
    server, frames = single.servers[0], f"{single.name}.frames"
    server.ask(f"CREATE TABLE {frames}_kept ENGINE = Memory AS SELECT * FROM {frames} WHERE name != 'lost'")
    server.ask(f"TRUNCATE TABLE {frames}")
    server.ask(f"INSERT INTO {frames} SELECT * FROM {frames}_kept")
    stacks = fold(*single.query)
    assert stacks == {("[not stored]",): 7, ("a",): 8, ("a", "b"): 16} and "stacks of 7 samples" in stacks.warnings


@pytest.mark.parametrize("table, warning", [("samples", "lost 5 samples"), ("stacks", "lost the stacks of 5 samples")])
def test_what_a_server_has_lost_is_told_and_can_be_mended(single, folded, table, warning):
    file = folded("a 5")
    single.push(file)
    single.servers[0].ask(f"TRUNCATE TABLE {single.name}.{table}")
    single.push(folded("b 1"))
    assert warning in fold(*single.query).warnings
    single.push(file)
    assert fold(*single.query) == {("a",): 5, ("b",): 1}
