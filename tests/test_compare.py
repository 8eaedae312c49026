"""What `compare` says of commands whose costs are known. tests/unit/statistics.c has the properties of its test."""

import csv
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.processes import started, state_of, wait_until
from support.tools import BARE, BUILD, PERFLAME, ROOT, perflame, report

pytestmark = pytest.mark.usefixtures("recorder")

MILLISECOND = 1e6
# Every pair of quick commands is far below this gate, so they take the fewest runs.
LENIENT = "--fail-above=100000"


def compare(folder, *arguments, **options):
    return json.loads(perflame("compare", "--json", *arguments, cwd=folder, timeout=120, **options).stdout)


def runs_of(folder):
    with open(folder / "runs.tsv") as table:
        return sorted(csv.DictReader(table, delimiter="\t"), key=lambda run: int(run["start_ns"]))


@pytest.fixture(scope="module")
def slowed(recorder, costs, tmp_path_factory):
    """order() goes from 4 ms to 16 ms, and parse() from 10 ms to 5 ms."""
    folder = tmp_path_factory.mktemp("compare")
    result = compare(folder, "--fail-above=2", f"{costs} 10 4", f"{costs} 5 16", status=1)
    return result, folder / result["folder"]


def test_a_slowdown_is_caught_and_named(slowed):
    result, _ = slowed
    assert result["verdict"] == "slower" and result[result["judged"]]["low"] > 2
    cpu = result["cpu_ns"]
    assert cpu["after"] - cpu["before"] == pytest.approx(7 * MILLISECOND, rel=0.3)
    assert cpu["low"] < cpu["change"] < cpu["high"]
    first, *_, last = result["rows"]
    assert (first["name"], last["name"]) == ("order", "parse") and first["significant"]
    assert first["change"] == pytest.approx(12 * MILLISECOND, rel=0.3) and 0 < first["low"] < first["change"]
    assert [row["change"] for row in result["rows"]] == sorted((row["change"] for row in result["rows"]), reverse=True)


def test_diff_and_the_viewer_take_the_folder(slowed, tmp_path):
    result, folder = slowed
    again = json.loads(perflame("diff", folder, "--json").stdout)
    order = next(row["self"] for row in again["rows"] if row["name"] == "order")
    assert again["after"]["runs"] == result["pairs"] and order["significant"]
    assert order["after"] / result["pairs"] == pytest.approx(result["rows"][0]["after"], abs=1)
    assert "regression: order" in perflame("diff", folder, "--fail-above=2", "-o", tmp_path / "a.svg", status=1).stderr
    perflame("flame", folder, "-o", tmp_path / "both.html")
    for side in ("before", "after"):
        assert report(folder / f"{side}.pb.gz")["order"][0] == order[side]


@pytest.mark.parametrize(
    "damage", [lambda text: text[: text.rindex("after")], lambda text: text.replace("\t", "\t-", 9), lambda text: ""]
)
def test_a_damaged_table_of_runs_is_trouble(slowed, tmp_path, damage):
    (tmp_path / "runs.tsv").write_text(damage((slowed[1] / "runs.tsv").read_text()))
    message = perflame("diff", tmp_path, "--fail-above=2", status=2).stderr
    assert "runs.tsv: " in message and "Copy the file again" in message


def test_a_table_of_runs_that_has_been_through_windows_reads_the_same(slowed, tmp_path):
    copy = shutil.copytree(slowed[1], tmp_path / "copy")
    (copy / "runs.tsv").write_text("\ufeff" + (copy / "runs.tsv").read_text().replace("\n", "\r\n\r\n"))
    assert perflame("diff", copy, "--tsv").stdout == perflame("diff", slowed[1], "--tsv").stdout


def test_runs_without_their_samples_do_not_count_as_free(slowed, tmp_path):
    assert "leave --time out" in perflame("diff", slowed[1], "--time=0,0.2", "--fail-above=2", status=2).stderr
    copy = shutil.copytree(slowed[1], tmp_path / "copy")
    os.truncate(copy / "perf.data", (copy / "perf.data").stat().st_size // 2)
    assert "its recording is incomplete" in perflame("diff", copy, "--fail-above=2", status=2).stderr


def test_one_pair_is_not_said_to_be_judged_by_sampling(slowed, tmp_path):
    copy = shutil.copytree(slowed[1], tmp_path / "copy")
    (copy / "runs.tsv").write_text("".join((copy / "runs.tsv").read_text().splitlines(keepends=True)[:3]))
    done = perflame("diff", copy, "--fail-above=2")
    assert "too few runs" in done.stderr and "G-test" not in done.stdout


def test_a_speed_up_passes_and_memory_is_the_command_s_own(costs, tmp_path):
    result = compare(tmp_path, "--fail-above=2", f"{costs} 1 20 0 20", f"{costs} 1 2")
    assert result["verdict"] == "not slower" and result["rows"][-1]["name"] == "order"
    assert result["peak_bytes"]["before"] == pytest.approx(21.5e6, abs=1.5e6) and result["peak_bytes"]["high"] < 0


def test_sleeping_is_slower_too(costs, tmp_path):
    done = perflame("compare", "--tsv", f"{costs} 2 0", f"{costs} 2 0 40", cwd=tmp_path, timeout=120)
    assert "slower: the wall time" in done.stderr and "not slower" not in done.stderr
    rows = list(csv.DictReader(done.stdout.splitlines(), delimiter="\t"))
    assert "parse" in {row["name"] for row in rows} and max(int(row["change"]) for row in rows) < 10 * MILLISECOND


@pytest.mark.unsanitized
def test_time_in_the_run_queue_is_left_out_only_for_one_thread(costs, tmp_path):
    one_cpu = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    with started(*one_cpu, costs, 100000):
        alone = compare(tmp_path, LENIENT, *[f"{' '.join(one_cpu)} {costs} 15 0"] * 2)
    wall, unqueued, cpu = (alone[key]["after"] for key in ("wall_ns", "unqueued_ns", "cpu_ns"))
    assert alone["judged"] == "unqueued_ns" and 0.99 * cpu < unqueued < wall - 5 * MILLISECOND
    together = compare(tmp_path, LENIENT, f"{costs} 2 0", f"{costs} 2 0 & {costs} 2 0; wait")
    assert together["judged"] == "wall_ns" and "unqueued_ns" not in together


@pytest.mark.unsanitized
def test_runs_are_paired_in_random_order_and_prepared_untimed(costs, tmp_path):
    prepare = ["--prepare", f"printf b >>log; {costs} 0 5", "--prepare", "printf a >>log"]
    result = compare(tmp_path, "--fail-above=0", *prepare, "printf B >>log", f"printf A >>log; {costs} 3 0", status=1)
    log = (tmp_path / "log").read_text()
    assert re.fullmatch("(bBaA|aAbB)+", log) and len(log) == 4 * (result["pairs"] + 1)
    assert len({log[start] for start in range(0, len(log), 4)}) == 2
    assert "".join(run["side"][0] for run in runs_of(tmp_path / result["folder"])) == log[4::2]
    assert all(row["before"] < MILLISECOND for row in result["rows"] if row["name"] == "order")


def test_too_few_runs_are_undecided_and_pass(tmp_path):
    """The third run of AFTER outlasts the time, and must not outlive it."""
    after = "echo >>log; [ $(wc -l <log) -lt 3 ] || { sleep 100 & echo $! >pid; wait; }"
    done = perflame("compare", "-q", "--fail-above=2", "--max-time=3", "true", after, cwd=tmp_path)
    assert "passing, but undecided" in done.stderr and "fewer than 11 pairs" in done.stdout
    wait_until(lambda: state_of((tmp_path / "pid").read_text().strip()) == "Z")


@pytest.mark.parametrize(
    "arguments, status, said",
    [
        (
            ["true", "echo 'no such\033 table' >&2; exit 3"],
            1,
            r"AFTER \(echo\) failed with status 3.*\n  no such\\x1b table",
        ),
        (["--fail-above=2", "exit 1", "true"], 2, r"BEFORE \(exit\) failed with status 1"),
        (["--fail-above=2", "true", "./absent"], 2, "status 127.*\n.*absent: .*not found"),
        (["true", "seq 1000 >&2; exit 3"], 1, r"said:\n  981\n(  \d+\n){18}  1000\n$"),
        (["true", r"printf 'a\0the cause' >&2; exit 3"], 1, "a the cause"),
        (["true", "kill -SEGV $$"], 1, "killed by signal 11"),
        (["--prepare=false", "true", "true"], 1, r"--prepare \(false\) failed"),
        (["--fail-above=2", "--max-time=0.1", "sleep 100", "sleep 100"], 2, "Raise --max-time"),
        (["--fail-above=2", "-o", "absent/report", "touch ran", "true"], 2, "absent/report"),
        (["true"], 2, "give two commands"),
        (["true", " "], 2, "AFTER is empty"),
    ],
)
def test_trouble_is_told_and_leaves_nothing(tmp_path, arguments, status, said):
    done = perflame("compare", *arguments, cwd=tmp_path, status=status)
    assert re.search(said, done.stderr) and not done.stdout and not list(tmp_path.iterdir())


def test_an_interrupt_reports_the_complete_pairs_and_is_no_pass(tmp_path):
    after = "echo >>log; [ $(wc -l <log) -lt 4 ] || { touch waiting; sleep 100; }"
    with started(PERFLAME, "compare", "--json", "--fail-above=2", "true", after, cwd=tmp_path) as process:
        wait_until((tmp_path / "waiting").exists)
        process.send_signal(signal.SIGTERM)
        output, errors = process.communicate(timeout=60)
    assert (process.returncode, json.loads(output)["pairs"]) == (2, 2) and "interrupted" in errors


def test_markdown_keeps_names_as_text_and_secrets_out(costs, tmp_path):
    shutil.copy(costs, tmp_path / "app")
    subprocess.run(["objcopy", "--redefine-sym", "order=a|`b`<img>", tmp_path / "app"], check=True)
    commands = ["./app 0 1 0 0 --token hunter2", "TOKEN=hunter2 ./app 0 10"]
    text = perflame("compare", "--markdown", *commands, cwd=tmp_path, timeout=120).stdout
    assert text.startswith("### perflame compare: slower\n") and "\n| `` a\\|`b`<img> `` | " in text
    assert "hunter2" not in text
    assert not [path for path in tmp_path.glob("compare-*/*") if path.is_file() and b"hunter2" in path.read_bytes()]


@pytest.mark.parametrize("way", ["as_user", "sandbox"])
@pytest.mark.sanitized_once
def test_it_works_without_privileges(request, way, costs, public_folder):
    shutil.copy(costs, public_folder)
    options = {"wrapper": request.getfixturevalue(way), "program": public_folder / "perflame"}
    result = compare(public_folder, "./costs 2 2", "./costs 2 20", **options)
    assert (result["verdict"], result["rows"][0]["name"]) == ("slower", "order")


@pytest.mark.unsanitized
@pytest.mark.parametrize("milliseconds, status", [(1, 0), (25, 1)])
def test_the_recipe_for_ci(costs, tmp_path, milliseconds, status):
    """The base branch's program takes 10 ms."""
    recipe = re.search(r"## In CI\n.*?```sh\n(.*?)```", (ROOT / "docs/compare.md").read_text(), re.DOTALL)[1]
    project = tmp_path / "project"
    project.mkdir()
    identity = {f"GIT_{role}_{key}": "a@b.example" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
    environment = {**BARE, **identity, "PATH": f"{BUILD}:{BARE['PATH']}", "BASE": "HEAD~"}
    (project / "Makefile").write_text("app: app.sh\n\tinstall app.sh app\n")
    for cost in (10, milliseconds):
        (project / "app.sh").write_text(f"#!/bin/sh\nexec {costs} 1 {cost}\n")
        subprocess.run(
            "git init -q && git add . && git commit -qm a", shell=True, cwd=project, env=environment, check=True
        )
    done = subprocess.run(["sh", "-ec", recipe], cwd=project, env=environment, capture_output=True, timeout=200)
    assert done.returncode == status, done.stderr
    heading = Path(project, "compare.md").read_text().splitlines()[0]
    assert heading == f"### perflame compare: {'slower' if status else 'not slower'}"
