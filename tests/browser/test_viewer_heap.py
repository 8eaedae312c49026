"""The viewer's chart of the heap."""

from support.tools import perflame

MB = 10**6


def test_picking_a_moment_shows_who_held_the_heap(viewer, recorder, build, tmp_path):
    times = perflame("record", "--heap=1", "--", build("heap/scenes.c"), "phases", cwd=tmp_path).stdout.split()

    def held():
        return {box.name: box.weight // MB for box in viewer.boxes() if box.name.endswith(("lasting", "_phase"))}

    viewer.open(tmp_path / "perf.data", fragment=f"event=live&time={times[1]},{times[2]}")
    assert held() == {"lasting": 20, "second_phase": 30}
    assert viewer.text("#heap-peak") == "Live heap, peak 80.0 MB"
    viewer.do("click", "#heap-peak")
    assert held() == {"lasting": 20, "first_phase": 60}
    events = viewer.read("[...document.querySelector('#event').options].map(({ value }) => value)")
    assert set(events) - {"cpu-clock"} == {"allocated", "allocations", "peak", "leaked", "live"}

    viewer.load("")
    place = viewer.place("#heap-chart")
    viewer.do("mouse.click", place["x"] + place["width"] / 2, place["y"] + 30)
    state = viewer.state()
    folded = perflame("fold", tmp_path / "perf.data", "--event", "live", "--time", state["time"]).stdout
    total = sum(int(line.rpartition(" ")[2]) for line in folded.splitlines())
    assert viewer.text("#weight") == f"live: {total:,} bytes"
    assert "Live heap" in viewer.text("#tooltip")


def test_a_heap_without_leaks_opens_on_leaked(viewer, recorder, build, tmp_path):
    perflame("record", "--heap", "--", build("heap/scenes.c"), "tidy", cwd=tmp_path)
    viewer.open(tmp_path / "perf.data", "--event", "leaked")
    assert viewer.text("#weight") == "leaked: 0 bytes"
    viewer.do("click", "#heap-peak")
    assert [box.weight // MB for box in viewer.boxes() if box.name == "tidy"] == [20]
