"""The viewer on inputs that are hostile, poor or huge, and the commands that write it."""

import os
import re
import shutil
import time
from pathlib import Path

import pytest

from support.synthetic import Scene
from support.synthetic_runtimes import mixed_recording
from support.tools import PROGRAMS, doctor, perflame, report, tool

HOSTILE = "</script><img src=x onerror=alert(1)>"


def test_names_stay_text_in_every_view(viewer, tmp_path):
    scene, thread = Scene(), "<img src=x><!--"
    scene.name(1, thread)
    for _ in range(5):
        scene.sample(1, scene.at(HOSTILE, b"\xff\x1b]]>"), period=1000)
    viewer.open(*scene.save(tmp_path), "--title", HOSTILE)
    assert viewer.text("#title") == HOSTILE and viewer.rows("#tracks")[0][0] == f"{thread}-1/1"
    assert (thread, "[truncated]", HOSTILE, r"\xff\x1b]]>") in viewer.graph()
    assert viewer.tooltip_at(*viewer.middle_of(HOSTILE)).startswith(HOSTILE)
    viewer.do("mouse.click", *viewer.middle_of(HOSTILE))
    viewer.press("2")
    assert viewer.text("#chosen") == HOSTILE and HOSTILE in viewer.export().itertext()
    viewer.press("3")
    assert HOSTILE in [box.name for box in viewer.boxes()]
    viewer.press("4", "5", "6")
    assert viewer.read("document.querySelectorAll('img').length + document.scripts.length") == 2
    viewer.load(f"view=<img>&time=x,&threads=7&zoom=.&event=%&constructor=1&search=[&function={HOSTILE}")
    assert viewer.text("#weight") == "cpu-clock: 5.00 µs, 5 samples"


def test_without_times_or_a_schedule_it_says_how_to_record_them(viewer, tmp_path):
    (tmp_path / "stacks.folded").write_text("main;parse 30\nmain;emit 10\nmain 5\n")
    viewer.open(tmp_path / "stacks.folded")
    assert viewer.graph() == {("main",): 45, ("main", "emit"): 10, ("main", "parse"): 30}
    viewer.press("2")
    assert viewer.functions() == report(tmp_path / "stacks.folded")
    for key, advice in [
        ("3", "perflame record -- "),
        ("4", "perflame record --sched"),
        ("5", "perflame record --sched"),
    ]:
        viewer.press(key)
        assert advice in viewer.text("main")
    assert "--off-cpu" in viewer.browser("getAttribute", "[value=wall]:disabled", "title")


def test_trust_has_the_doctors_findings_and_the_warnings(viewer, record, known, tmp_path):
    # With a buffer for each CPU, the mappings may be written after the samples, and be cut off.
    whole = record(known, "split", graph="fp", options=("--per-thread",)).read_bytes()
    (tmp_path / "cut.data").write_bytes(whole[: len(whole) * 2 // 3])
    said, findings = viewer.open(tmp_path / "cut.data"), doctor(tmp_path / "cut.data")
    viewer.do("click", "#trust-tab.doubtful")
    shown = viewer.text("#trust")
    assert said.partition("warning: ")[2].split("\n")[0] in shown
    assert findings["remedies"][0]["command"] in shown and findings["modules"][0]["path"] in shown
    assert f"{findings['frames']['named']:,}" in viewer.text("#quality")


def test_a_stack_of_ten_thousand_frames(viewer, tmp_path):
    (tmp_path / "deep.folded").write_text(";".join(f"f{depth}" for depth in range(10000)) + " 1\n")
    viewer.open(tmp_path / "deep.folded")
    viewer.do("evaluate", "document.querySelector('#flame-boxes').scrollTop = 0")
    canvas = viewer.place("#flame canvas")
    assert viewer.tooltip_at(canvas["x"] + 50, canvas["y"] + 5).startswith("f9999\n")
    viewer.press("i")
    assert viewer.tooltip_at(canvas["x"] + 60, canvas["y"] + 5).startswith("f0\n")


def test_source_is_found_elsewhere_in_any_encoding_and_only_when_asked_for(viewer, record, tmp_path):
    for name in ("known.c", "spin.h"):
        shutil.copy(PROGRAMS / name, tmp_path)
    tool("gcc", "-O2", "-g", "-D_GNU_SOURCE", "-pthread", "known.c", "-o", "known", cwd=tmp_path)
    path, text = record(tmp_path / "known", "split"), (tmp_path / "spin.h").read_text()

    def hot_lines(*options):
        said = viewer.open(path, *options, fragment="view=functions&function=count_to")
        return said, [row[3] for row in viewer.rows("#lines")]

    _, (heading, *clean) = hot_lines("--source")
    assert heading == str(tmp_path / "spin.h") and "        sink += i;" in clean
    assert set(hot_lines()[1]) == {heading}
    (tmp_path / "spin.h").unlink()
    assert f"such as {heading}. --source-dir" in hot_lines("--source")[0]
    moved = tmp_path / "moved" / "spin.h"
    moved.parent.mkdir()
    for encoding in ("utf-8-sig", "utf-16"):
        moved.write_text(text, encoding, newline="\r\n")
        os.utime(moved, (time.time() + 60,) * 2)
        said, lines = hot_lines("--source-dir", moved.parent)
        assert lines == [f"Changed since the recording: {heading}", *clean] and "changed after the recording" in said


@pytest.mark.threads
def test_the_page_is_the_same_for_any_number_of_jobs(record, known, tmp_path):
    path = record(known, "family")
    for jobs in (1, 5):
        perflame("flame", path, "--source", "--jobs", jobs, "-o", tmp_path / f"{jobs}.html")
    assert (tmp_path / "1.html").read_bytes() == (tmp_path / "5.html").read_bytes()


@pytest.mark.parametrize("output", [[], ["-o", "kept.html"]])
def test_view_hands_the_page_to_the_browser(tmp_path, output):
    (tmp_path / "stacks.folded").write_text("main 1\n")
    (tmp_path / "browser").write_text(f'#!/bin/sh\nln -s "$1" {tmp_path}/opened\n')
    (tmp_path / "browser").chmod(0o755)
    env = {"BROWSER": str(tmp_path / "browser"), "TMPDIR": str(tmp_path)}
    perflame("view", "absent.data", *output, cwd=tmp_path, env=env, status=1)
    assert len(list(tmp_path.iterdir())) == 2
    said = perflame("view", "stacks.folded", *output, cwd=tmp_path, env=env).stderr
    for _ in range(3000):
        if not (tmp_path / "opened").exists():
            time.sleep(0.01)
    page = (tmp_path / "opened").resolve(strict=True)
    assert page.name in said and page.read_text().startswith("<!DOCTYPE html>")
    assert page == tmp_path / "kept.html" if output else page.parent.stat().st_mode & 0o077 == 0


def test_a_browser_that_fails_is_reported_and_one_that_stays_is_not_awaited(tmp_path):
    (tmp_path / "page.html").touch()
    assert "open page.html yourself" in perflame("view", "page.html", cwd=tmp_path, env={"BROWSER": "false"}).stderr
    os.mkfifo(tmp_path / "pipe.html")
    assert not perflame("view", "pipe.html", cwd=tmp_path, env={"BROWSER": "cat"}).stderr
    (tmp_path / "pipe.html").write_text("which ends the browser")


def test_view_removes_its_pages_that_were_not_read_for_a_day(tmp_path):
    (tmp_path / "stacks.folded").write_text("main 1\n")

    def view(written_hours_ago=0, read_hours_ago=0):
        said = perflame("view", "stacks.folded", cwd=tmp_path, env={"BROWSER": "true", "TMPDIR": str(tmp_path)}).stderr
        page = Path(re.search(r"wrote (\S+):", said)[1])
        os.utime(page, (time.time() - 3600 * read_hours_ago, time.time() - 3600 * written_hours_ago))
        return page

    recent, reloaded = view(23, 23), view(50, 1)
    kept = view(25, 25).parent.rename(tmp_path / "kept") / "profile.html"
    (tmp_path / "perflame-view-linked").symlink_to(kept.parent)
    annotated = view(25, 25)
    annotated.with_name("notes").touch()
    stale = view(25, 25)
    view()
    assert not stale.parent.exists()
    assert all(path.exists() for path in (recent, reloaded, kept, annotated.with_name("notes")))


def test_options_that_cannot_be_honoured_are_refused():
    assert ".html" in perflame("flame", "--source", "-o", "graph.svg", status=2).stderr
    assert ".html" in perflame("view", "-o", "graph.svg", status=2).stderr
    assert "convert" in perflame("view", "--firefox", "-o", "page.html", status=2).stderr


def test_runtime_frames_are_drawn_and_listed(viewer, build, tmp_path):
    path = mixed_recording(build, tmp_path).save(tmp_path)
    viewer.open(path)
    assert viewer.graph()[("python3", "main", "run (app.py)", "parse (json/decoder.py)")] == 5_000_000
    viewer.press("2")
    assert viewer.functions() == report(path)
