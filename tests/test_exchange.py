"""Reading pprof, Firefox and Gecko profiles: our own, Go's and samply's, and damaged ones."""

import copy
import json
import random
import shutil

import pytest

from support.binaries import build_id, functions
from support.judges import convert, firefox_figures, firefox_profiler, pprof_figures
from support.synthetic import Scene
from support.tools import fold, perflame, report, tool

READ = ["firefox", "gecko", "pprof"]


@pytest.fixture(scope="module")
def family(record, known):
    return record(known, "family")


@pytest.fixture
def small(tmp_path):
    scene = Scene()
    for number, name in enumerate(['q"\\', b"\xff\x01", "0x10", "f (in g)", "a (b.js:1:2)", "🔥"]):
        scene.sample(1, scene.at("main", name), period=1_000_003 * (number + 1), time=10**12 + number * 10**9)
    return scene.save(tmp_path)


def weights_of(to):
    return ["samples"] if to == "gecko" else ["samples", "period"]


@pytest.mark.parametrize("to", READ)
def test_what_we_write_folds_back(family, small, tmp_path, to):
    (tmp_path / "deep.folded").write_text(";".join(f"f{depth % 7}" for depth in range(10_000)) + " 5\nalone 2\n")
    for source in (small, [family], [tmp_path / "deep.folded"]):
        path = convert(source, to, tmp_path / "out.gz")
        for weight in weights_of(to):
            assert fold(path, weight=weight, group="thread") == fold(*source, weight=weight, group="thread")


@pytest.mark.parametrize("to", READ)
def test_options_apply_as_to_the_recording(family, tmp_path, to):
    path = convert([family], to, tmp_path / "out")
    assert fold(path, "--comm", "helper", group="process") == fold(family, "--comm", "helper", group="process")
    if to != "gecko":
        assert report(path, "--by", "module") == report(family, "--by", "module")
        assert fold(path, "--no-inline").through("heavy").total() == fold(family).through("heavy").total()
        assert "spin" in fold(path).names() - fold(path, "--no-inline").names()
        lines = [{name for name in fold(one, "--lines").names() if "known.c" in name} for one in (path, family)]
        assert lines[0] == lines[1] != set()
    for option in (["--cpu", "0"], ["--clock", "wall"], ["--weight", "instructions"]):
        assert option[0] in perflame("fold", path, *option, status=1).stderr
    assert "no samples of an event 'cycles'" in perflame("fold", path, "--event", "cycles", status=1).stderr


def test_times_survive_where_the_format_has_them(small, tmp_path):
    for to in ("firefox", "gecko"):
        path = convert(small, to, tmp_path / to)
        for span in ("1.5,3.5", "1001.5,1003.5"):
            assert fold(path, "--time", span) == fold(*small, "--focus", "^0x|^f ")
    assert "no times" in perflame("fold", convert(small, "pprof", tmp_path / "p"), "--time", "1,2", status=1).stderr


def test_formats_convert_into_each_other(family, small, tmp_path):
    for source in ([family], small):
        path = convert(source, "pprof", tmp_path / "first")
        for number, to in enumerate(["firefox", "firefox", "pprof"]):
            path = convert([path], to, tmp_path / str(number))
        for weight in ("samples", "period"):
            assert fold(path, weight=weight, group="thread") == fold(*source, weight=weight, group="thread")


def test_any_formats_merge_unless_their_units_differ(family, tmp_path):
    firefox, gecko, pprof = (convert([family], to, tmp_path / to) for to in READ)
    once = fold(family, weight="period")
    assert fold(family, firefox, pprof, weight="period") == {stack: 3 * weight for stack, weight in once.items()}
    message = perflame("fold", family, gecko, status=1).stderr
    assert f"{gecko}: it counts samples, and the inputs before it count nanoseconds" in message
    merged = convert([gecko, pprof, family, "--weight", "samples"], "firefox", tmp_path / "merged")
    assert fold(merged) == {stack: 3 * count for stack, count in fold(family).items()}


def test_profiles_that_go_writes(tmp_path):
    lines = (
        f"func F{number}(x []int) (s int) {{ for i := range x {{ s += x[i] * {number} }}; return }}"
        for number in range(1500)
    )
    (tmp_path / "a.go").write_text("\n".join(["package a", *lines]))
    (tmp_path / "heap").mkdir()
    tool("go", "tool", "compile", "-cpuprofile=cpu.pb.gz", "-memprofile=heap/", "a.go", cwd=tmp_path)
    assert report(tmp_path / "cpu.pb.gz") == pprof_figures(tmp_path / "cpu.pb.gz", "-unit=ns") != {}
    heap = next((tmp_path / "heap").iterdir())
    assert report(heap, "--event", "alloc_space") == pprof_figures(heap, "-sample_index=alloc_space", "-unit=B") != {}
    assert "it counts bytes" in perflame("fold", tmp_path / "cpu.pb.gz", heap, status=1).stderr


@pytest.mark.parametrize("flags", [("-no-pie",), ("-Wl,--build-id=none",)])
def test_samply_profiles_get_names(build, record, tmp_path, flags):
    program = shutil.copy(build("known.c", *flags), tmp_path)
    recording, path = record(program, "split"), tmp_path / "samply.json.gz"
    tool("samply", "import", "--save-only", "-o", path, recording, env={"HOME": tmp_path})
    ours, theirs = fold(recording), fold(path)
    assert theirs.total() == ours.total()
    assert theirs.share("main", "split", "heavy", "spin") == pytest.approx(ours.share("heavy", "spin"), abs=0.03)

    moved = tmp_path / "root" / program.lstrip("/")
    moved.parent.mkdir(parents=True)
    shutil.move(program, moved)
    assert fold(path, "--symfs", tmp_path / "root") == theirs
    shutil.copy(build("known.c", "-O1"), program)
    replaced = fold(path)
    assert "heavy" not in replaced.names() and "[known]" in replaced.names() and "not using" in replaced.warnings


def table(schema, *rows):
    return {"schema": {name: position for position, name in enumerate(schema.split())}, "data": list(rows)}


def gecko_thread(pid, name, locations, samples):
    """One stack through all the locations. `samples` gives the depth of each, and they are a second apart."""
    return {
        "name": name,
        "pid": pid,
        "tid": pid,
        "stringTable": locations,
        "frameTable": table("line location", *([None, number] for number in range(len(locations)))),
        "stackTable": table("frame prefix", *([n, n - 1 if n else None] for n in range(len(locations)))),
        "samples": table("stack time", *([stack, 1000 * number] for number, stack in enumerate(samples))),
    }


def test_gecko_as_firefox_writes_it(known, tmp_path):
    base, addresses = 0x7F00_0000_0000, {name: address for name, (address, _) in functions(known).items()}
    library = {"start": base, "end": base + (1 << 20), "offset": 0, "path": str(known), "codeId": build_id(known)}
    locations = ["(root)", "run (https://a.test/app.js:12:3)[4]", "_ZN1a1bEv (in libxul.so) + 12"]
    child = {
        "meta": {"startTime": 6000},
        "libs": [library],
        "threads": [
            gecko_thread(2, "child", [hex(base + addresses["split"] + 1), hex(base + addresses["light"])], [1])
        ],
    }
    parent = gecko_thread(1, "GeckoMain", locations, [2, 1, None, 2])
    path = tmp_path / "gecko.json"
    path.write_text(json.dumps({"meta": {"version": 34, "startTime": 1000}, "threads": [parent], "processes": [child]}))
    assert fold(path, "--lines", "--pid", 1) == {
        ("(root)", "run (https://a.test/app.js:12)", "a::b()"): 2,
        ("(root)", "run (https://a.test/app.js:12)"): 1,
    }
    assert fold(path, "--time", "4.5,", "--no-inline", group="comm") == {("child", "split", "light"): 1}


def test_the_newest_processed_version(small, tmp_path):
    """Ours is rewritten as version 75, and the profiler confirms what it then means."""
    profile = json.loads(convert([*small, "--weight", "samples"], "firefox", tmp_path / "60.json").read_text())
    del profile["meta"]["perflame"]
    profile["meta"]["preprocessedProfileVersion"] = 75
    shared, samples = profile["shared"], profile["threads"][0]["samples"]
    stacks, frames, functions = shared["stackTable"], shared["frameTable"], shared["funcTable"]
    shared["stringArray"] = [name.replace("0x10", "ten") for name in shared["stringArray"]]
    stacks["prefixOffset"] = [0 if prefix is None else row - prefix for row, prefix in enumerate(stacks.pop("prefix"))]
    for column in ("lib", "address", "nativeSymbol", "line", "column", "originalLocation"):
        frames[column] = [0] * frames["length"]
    for column in ("source", "lineNumber", "columnNumber", "originalLocation"):
        functions[column] = [0] * functions["length"]
    frames["flags"], functions["flags"] = [4] * frames["length"], [4 * (one >= 0) for one in functions["resource"]]
    functions["resource"] = [0] * functions["length"]
    del frames["inlineDepth"], shared["resourceTable"]["lib"], samples["time"]
    shared["sourceLocationTable"] = {"length": 0, "source": [], "line": [], "column": []}
    shared["sources"] |= {column: [] for column in ("id", "startLine", "startColumn", "sourceMapURL", "content")}
    samples |= {"timeDeltas": [0] + [1000] * 5, "weight": [1, 2, 3, 4, 5, 6]}
    (tmp_path / "75.json").write_text(json.dumps(profile))
    with firefox_profiler(tmp_path / "75.json") as ask:
        assert report(tmp_path / "75.json") == firefox_figures(ask, merged=False)
    assert report(tmp_path / "75.json", "--by", "module") == {"perf-1.map": (21, 21)}


def test_json_as_editors_save_it(small, tmp_path):
    path = convert(small, "firefox", tmp_path / "profile.json")
    text = json.dumps(json.loads(path.read_text()), indent=2, sort_keys=True).replace("\n", "\r\n")
    for encoding in ("utf-8-sig", "utf-16"):
        path.write_bytes(f"\r\n{text}\r\n\r\n".encode(encoding))
        assert fold(path, weight="period") == fold(*small, weight="period")


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ('{"meta": {},\n "threads": [1 2]}', "line 2, column 16: a comma"),
        ('{"meta": {"version": 2', "line 1, column 23: it ends too early"),
        ('{"meta": "\\q"}', "column 12: a string has an unknown escape"),
        ('{"meta":' + "[" * 100_000, "column 136: it is nested too deeply"),
        ("[" * 100_000, "column 129: it is nested too deeply"),
        ('# saved today\n{"meta": {}}', "other text stands above its JSON"),
        ('{"other": []}', "it is JSON of another kind"),
        ('{"meta": {"version": 27}, "threads": []}', "it has no samples"),
        ('{"meta": {"version": 27}, "threads": [{}]}', "column 39: this object lacks the table frameTable"),
    ],
    ids=range(9),
)
def test_bad_json_is_named_with_its_place(tmp_path, content, complaint):
    (tmp_path / "bad.json").write_text(content)
    message = perflame("fold", tmp_path / "bad.json", status=1).stderr
    assert "bad.json: " in message and complaint in message


def test_bad_tables_are_named(small, tmp_path):
    path = convert(small, "firefox", tmp_path / "bad.json")
    whole = json.loads(path.read_text())
    for name, column, value in [("stackTable", "prefix", 1), ("stackTable", "frame", 99), ("funcTable", "name", 0.5)]:
        profile = copy.deepcopy(whole)
        profile["shared"][name][column][1] = value
        path.write_text(json.dumps(profile))
        assert f"{name}.{column}[1] is {value}" in perflame("fold", path, status=1).stderr


def test_a_cut_pprof_is_named_with_its_place(small, tmp_path):
    path = convert(small, "pprof", tmp_path / "cut.pb")
    path.write_bytes(path.read_bytes()[:-3])
    assert "cut.pb: it is a damaged pprof profile: at byte" in perflame("fold", path, status=1).stderr


@pytest.mark.parametrize("to", READ)
def test_random_damage_never_crashes(small, tmp_path, to):
    whole, generator = convert(small, to, tmp_path / "whole").read_bytes(), random.Random(to)
    numbers = [place for place, byte in enumerate(whole) if to == "pprof" or chr(byte).isdigit()]
    for _ in range(30):
        data, place = bytearray(whole), generator.choice(numbers)
        data[place : place + 1] = generator.choice([b"", b"7", b"-2", b"9e99", b"\xff" * 9, b"null", b"\0", b"[]"])
        (tmp_path / "damaged").write_bytes(data)
        done = perflame("convert", tmp_path / "damaged", "--to", "firefox", "-o", tmp_path / "out", status=(0, 1))
        assert done.returncode == 0 or "damaged: " in done.stderr
