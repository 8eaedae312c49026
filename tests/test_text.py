"""The text of `perf script`, and folded stacks, as input."""

import gzip
import json
import random
import re
import subprocess
from collections import Counter

import pytest

from support.tools import BARE, fold, need, perflame, report, tool

SAMPLES = """\
# ========
# cmdline : /usr/bin/perf record -g ./server
# ========
Web Content 2   100/101 [001]    10.000100:       3000 cycles:u:
\t            1234 std::map<int, void (*)(int)>::find(int const&) const+0x1f (/opt/my app/libx.so (deleted))
\t            1240 _ZN3foo3barEi+0x4 (/opt/server)
\t            1240 _$LT$T$u20$as$u20$a..B$GT$::run::h0123456789abcdef (/opt/server)
\t            5678 [unknown] (/lib/libc.so.6)

dd   100/100 [000]    10.500000:         50 cycles:u:
\tffffffff81000000 do_syscall_64+0x1 ([kernel.kallsyms])
\t    7f0000001000 LazyCompile:*f /a b.js:1 (/tmp/perf-100.map)
\t            2000 main (/opt/server)

dd   100/100 [000]    11.000000:          1 page-faults:
\t            2000 main (/opt/server)

:-1    -1/-1 [000]    12.000000:          7 cycles:u:
\t               0 [unknown] ([unknown])

"""
FOLDED = """\
:-1;[unknown] 7
Web Content 2;[libc.so.6];<T as a::B>::run;foo::bar(int);std::map<int, void (*)(int)>::find(int const&) const 3000
dd;main;LazyCompile:*f /a b.js:1;do_syscall_64 50
"""
STACKS = "main;größe 2 𝄞;leaf 30\nmain;parse 5\n"
LOST = "Warning:\nProcessed 12 events and lost 1 chunks!\n\nCheck IO/CPU overload!\n\n"


@pytest.fixture
def save(tmp_path):
    def write(content):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def script(recording, *options):
    return tool("perf", "script", "-i", recording, *options, env=BARE)


def test_awkward_names(save):
    done = perflame("fold", save(SAMPLES))
    assert done.stdout == FOLDED and "cannot be read" not in done.stderr
    assert "showing cycles:u (3 samples). With --event it also has page-faults (1 sample)" in done.stderr
    assert report(save(SAMPLES), "--by", "module")["libx.so"] == (3000, 3000)
    assert json.loads(perflame("report", "--json", save(SAMPLES)).stdout)["unit"] == "cycles"


@pytest.mark.parametrize(
    "options, weights",
    [
        ("--event page-faults", [1]),
        ("--event all", [1, 1, 1, 1]),
        ("--event cycles --tid 101", [3000]),
        ("--pid 100", [50, 3000]),
        ("--comm dd", [50]),
        ("--cpu 1", [3000]),
        ("--time 10.4,11.5", [50]),
        ("--time 0.4,1.5", [50]),
    ],
)
def test_choosing_samples(save, options, weights):
    assert sorted(fold(save(SAMPLES), *options.split(), weight="period", group="comm").values()) == weights


def test_a_process_is_named_after_its_first_thread(save):
    assert report(save(SAMPLES), "--by", "process")["dd-100"] == (3050, 3050)


@pytest.mark.parametrize(
    "text, option, cause",
    [
        ("a 1 cycles:\n\t1 f (m)\n", "--time=1,2", "perf script -F +time"),
        ("a 1 cycles:\n\t1 f (m)\n", "--cpu=1", "perf script -F +cpu"),
        ("a 1 cycles:\n\t1 f (m)\n", "--clock=off-cpu", "Name the perf.data"),
        ("a 1 cycles:\n\t1 f (m)\n", "--event=x", "It has cycles (1 sample)"),
        (STACKS, "--pid=1", "folded stacks have no threads"),
        (STACKS, "--event=cycles", "do not name their event"),
        ("a;b 0\n", "-q", "all of its weights are 0"),
        (f"a {2**62}\nb {2**62}\n", "-q", "more than 2^63"),
        ("Dear reader,\nthis is chapter 1\nof a book; it is short.\n", "-q", "it is not a profile: it is text"),
        ("time,value\n1,2\n3,4\n", "-q", "it is not a profile: it is text"),
    ],
)
def test_what_a_text_cannot_give(save, text, option, cause):
    assert cause in perflame("fold", save(text), option, status=1).stderr


VARIANTS = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "BOM": lambda text: "\ufeff" + text,
    "PowerShell": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode("utf-16-le"),
    "UTF-16BE": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "more blank lines": lambda text: "\n \n" + text.replace("\n", "\n\n"),
    "no blank lines": lambda text: text.replace("\n\n", "\n").rstrip(),
    "trailing spaces": lambda text: text.replace("\n", " \t\n"),
    "spaces for tabs": lambda text: text.expandtabs(),
    "warnings": lambda text: LOST + text.replace("\n", "\nFailed to open /x, continuing without symbols\n") + LOST,
    "gzip": lambda text: gzip.compress(text.encode()),
    "zstd": lambda text: subprocess.run([need("zstd")], input=text.encode("utf-16"), capture_output=True).stdout,
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_how_a_text_was_saved_changes_nothing(save, variant):
    for text, expected in ((SAMPLES, FOLDED), (STACKS, STACKS)):
        assert perflame("fold", save(VARIANTS[variant](text))).stdout == expected


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_needs_its_byte_order_mark(save, encoding):
    message = perflame("fold", save(STACKS.encode(encoding)), status=1).stderr
    assert "UTF-16 without a byte order mark. Save it as UTF-8" in message


def test_long_and_damaged_utf16(save):
    text = "\ufeff" + "é;\U0001f525 1\n" * 20000 + "a\ud800b 2\n"
    saved = text.encode("utf-16-le", "surrogatepass") + b"x"
    assert perflame("fold", save(saved)).stdout == "a\ufffdb 2\né;\U0001f525 20000\n"


def test_a_warning_that_breaks_into_a_line(save):
    """Standard output comes in blocks, so with 2>&1 a warning can land anywhere."""
    start = SAMPLES.index("dd ")
    for place in range(start, start + 130):
        assert perflame("fold", save(SAMPLES[:place] + LOST + SAMPLES[place:])).stdout == FOLDED, SAMPLES[start:place]


def test_unreadable_lines_are_counted(save):
    done = perflame("fold", save(STACKS + "\nmain;cut\nmain -3\n"))
    assert done.stdout == STACKS and "skipped 2 lines that cannot be read. The first is line 4: main;cut" in done.stderr
    done = perflame("fold", save(SAMPLES.replace("dd   100/100 [000]    10.500000:         50 cycles:u:", "\x1b?")))
    assert done.stdout == FOLDED[: FOLDED.index("dd;")] and "4 lines that cannot be read" in done.stderr
    assert "line 10: \\x1b?" in done.stderr


def test_fractions_marks_and_columns(save):
    fractions = save("a;b_[k] 0.25\na;b 1.5e0\na;c_[j];d_[i] 0.000001\n")
    assert perflame("fold", fractions).stdout == "a;b 1.75\na;c;d 0.000001\n"
    assert perflame("fold", save("a;b 2\n"), fractions, save("a;b 1\n")).stdout == "a;b 4.75\na;c;d 0.000001\n"
    assert "\n1.75\t1.75\tb\t" in perflame("report", "--tsv", fractions).stdout
    assert ">kernel<" in perflame("flame", save("a;b_[k] 1\n"), "-o", "-").stdout
    columns = save("a;b 1 20\na;c 3 0\n")
    assert perflame("fold", columns).stdout == "a;b 20\n"
    assert perflame("fold", columns, "--event", "before").stdout == "a;b 1\na;c 3\n"
    assert perflame("fold", save("a;thread 1 20\na;c 3\n")).stdout == "a;c 3\na;thread 1 20\n"


@pytest.mark.threads
def test_a_long_text_on_any_number_of_jobs(save):
    chance = random.Random(1)
    stacks = [tuple(chance.choices("abcdefgh", k=chance.randint(1, 6))) for _ in range(30000)]
    stacks.append(tuple(f"deep{i}" for i in range(10000)) * 4)
    frames = ("".join(f"\t{i:16x} {name}+0x1 (/m)\n" for i, name in enumerate(reversed(stack))) for stack in stacks)
    text = "".join(f"cc1 7 {i}.0: 1 cycles:\n{lines}\n" for i, lines in enumerate(frames)) + "?\n"
    folded = "".join(f"{';'.join(stack)} 1\n" for stack in stacks * 4)
    for jobs in (1, 5):
        read = fold(save(text), "--jobs", jobs)
        assert read == Counter(stacks) and f"line {text.count(chr(10))}: ?" in read.warnings
        assert fold(save(folded), "--jobs", jobs) == Counter(stacks * 4)


def test_names_that_differ_only_after_a_nul_are_one(save):
    odd = "".join(f"dd\0{i} 1 2.0: 1 cycles\0{i}:\n\t20 main (/bin/dd\0{i})\n\n" for i in range(2000))
    path = save("dd 1 1.0: 1 cycles:\n\t20 main (/bin/dd)\n\n" * 200 + odd)
    assert fold(path, group="comm") == {("dd", "main"): 2200}
    for by in ("module", "thread"):
        assert len(json.loads(perflame("report", "--json", "--by", by, path).stdout)["rows"]) == 1


def test_the_doctor_does_not_vouch_for_a_text(save):
    said = perflame("doctor", save("main;lex 5\n")).stdout
    assert "the input does not tell" in said and "No remedy is known" in said


def test_mutated_texts(save):
    chance = random.Random(2)
    for attempt in range(60):
        data = bytearray((SAMPLES if attempt % 3 else STACKS * 3).encode())
        for _ in range(chance.choice([2, 20])):
            data[chance.randrange(len(data))] = chance.choice(b"\0\n\t ():;/[].0\xff")
        perflame("convert", "--to=firefox", save(data), "--event=all", "--lines", "-o", "-", status=(0, 1))


def test_the_published_texts(corpus):
    """The script's results cut names and drop some frames, but give each thread its weight."""
    for path in (corpus / "perf-script").glob("*.txt"):
        stacks = fold(path, weight="period", group="comm")
        lines = (path.parent / "results" / f"{path.stem}-collapsed.txt").read_text().splitlines()
        theirs = Counter()
        for stack, _, weight in (line.rpartition(" ") for line in lines):
            theirs[stack.split(";")[0]] += int(weight)
        ours = Counter({name: stacks.where(lambda stack, name=name: stack[0] == name).total() for name in theirs})
        assert ours.total() == stacks.total() and not theirs - ours
        # It loses a last sample that no empty line follows.
        assert len(ours - theirs) == (not path.read_text().endswith("\n\n")), path.name
        assert "cannot be read" not in stacks.warnings


def comparable(stacks):
    """Takes out all the ways in which perf's text of a recording differs from the recording."""
    result = Counter()
    for stack, weight in stacks.items():
        # The text does not say that a chain broke, and shows what was found beyond the break as [unknown].
        names = [name for name in stack if name not in ("[truncated]", "[unknown]")]
        # During an exec, perf still names the caller from the mappings of the program that is gone.
        if any("execve" in name for name in names):
            names = ["exec"]
        # The two may pick different aliases of a function in the C library, the vDSO or the kernel, and we know where a
        # function without a symbol begins. So only the program's own names are compared; other frames just count.
        own = ("known", "exe", "helper", "main", "family", "worker", "split", "heavy", "light", "signals", "on_signal")
        result[tuple(name if name in own else "?" for name in names)] += weight
    return result


def test_a_recording_and_its_text_fold_alike(record, known_with_frame_pointers, save):
    recording = record(known_with_frame_pointers, "family", graph="fp")
    text = save(script(recording, "-F", "+pid"))
    for group in ("none", "comm"):
        # perf looks for inlined functions only when it unwinds with DWARF.
        direct, read = (fold(path, "--no-inline", weight="period", group=group) for path in (recording, text))
        assert comparable(direct) == comparable(read) and read.share("split", "heavy") > 0.3
    for by in ("thread", "process"):
        assert report(recording, "--by", by) == report(text, "--by", by)


FIELDS = [
    "ip,sym",
    "comm,ip,sym",
    "tid,ip,sym,dso",
    "event,ip,sym,symoff",
    "comm,period,ip,sym",
    "comm,pid,tid,event,ip,sym,dso",
    "time,period,ip,sym",
    "+misc,+flags,+insn",
    "+srcline",
    "comm,ip,sym,srcline",
]


@pytest.mark.parametrize("graph", ["fp", None])
def test_any_choice_of_fields(record, known_with_frame_pointers, save, graph):
    recording = record(known_with_frame_pointers, "split", graph=graph, options=("-F", "200", "--all-user"))
    leaves = Counter(re.findall(r"\S+ (\S+)", script(recording, "-G", "-F", "ip,sym")))
    for options in [
        *(["-F", fields] for fields in FIELDS),
        ["--header", "--ns", "--show-task-events", "--show-mmap-events"],
    ]:
        stacks = fold(save(script(recording, *options)))
        assert stacks.total() == leaves.total() and "cannot be read" not in stacks.warnings, options
        assert stacks.through(*(["main", "split"] if graph else []), "heavy").total() >= leaves["heavy"] > 10, options


@pytest.mark.parametrize("fields", ["comm,tid", "comm,pid,tid", "comm,tid,period", "comm,tid,time"])
def test_a_text_without_addresses_has_threads_and_says_what_it_lacks(record, known, save, fields):
    recording = record(known, "family", graph="fp")
    text = save(script(recording, "-F", fields))
    names = Counter(line.strip() for line in script(recording, "-F", "comm").splitlines())
    assert fold(text, group="comm") == {(name, "[no stack]"): count for name, count in names.items()}
    assert "perf script -F +ip" in perflame("fold", text).stderr


def test_indented_stacks_are_not_taken_for_threads(save):
    assert fold(save("  main 12345\n  idle 23456\n")) == {("main",): 12345, ("idle",): 23456}
    assert fold(save("      main;parse 12345\n")) == {("main", "parse"): 12345}


def test_inlined_frames_and_source_lines(record, known, save):
    recording = record(known, "split", options=("-F", "100", "--all-user"))
    for options in ([], ["-F", "+srcline"]):
        text = save(script(recording, *options))
        assert fold(text).share("split", "heavy", "spin", "count_to") > 0.5
        assert {"heavy", "light"} == {"heavy", "light", "spin", "count_to"} & fold(text, "--no-inline").names()
    assert {"spin.h:27", "spin.h:28"} & set(report(text, "--by", "line"))


@pytest.mark.parametrize("text", [SAMPLES, STACKS], ids=["script", "folded"])
def test_collect_refuses_a_text(tmp_path, text):
    (path := tmp_path / "text").write_text(text)
    assert "only for a perf.data" in perflame("collect", path, status=1).stderr
    assert list(tmp_path.iterdir()) == [path]
