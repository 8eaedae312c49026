"""Opening and using the viewer in headless Chromium, beside speedscope."""

import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from support import PEER_SECONDS, PERFLAME, ROUNDS, WORKLOADS, Contestant, compare, recorded, verdict

ROOT = WORKLOADS.parents[1]
sys.path.append(str(ROOT / "tests" / "browser"))
from remote import Browser  # noqa: E402

SPEEDSCOPE = ROOT / "node_modules/speedscope/dist/release/index.html"
MOST_MEGABYTES, MOST_TO_OPEN, MOST_TO_ANSWER = 10, 1000, 100

# One rule for both programs: the answer is there when a frame has been finished that draws text on a canvas.
# The clock runs from the opening of the page, or from the latest input.
STOPWATCH = """
const marks = () => document.documentElement.dataset;
let start = 0;
for (const type of ["pointerup", "input", "change"])
  addEventListener(type, (event) => { start = event.timeStamp; delete marks().took; }, true);
const { fillText } = CanvasRenderingContext2D.prototype;
let waiting = false;
CanvasRenderingContext2D.prototype.fillText = function (...values) {
  fillText.apply(this, values);
  if (waiting || marks().took) return;
  waiting = true;
  requestAnimationFrame(() => { marks().took = performance.now() - start; waiting = false; });
};
"""


def open_page(browser: Browser, path: Path) -> None:
    browser("newPage", {"viewport": {"width": 1600, "height": 900}})
    browser("addInitScript", STOPWATCH)
    browser("goto", path.as_uri(), strict=path != SPEEDSCOPE)


def milliseconds(browser: Browser, strict: bool = True) -> float:
    """Infinite if the page gives no answer in time."""
    took = browser("getAttribute", "html[data-took]", "data-took", {"timeout": 1000 * PEER_SECONDS}, strict=strict)
    return float(took or "inf")


def use_viewer(browser: Browser, page: Path) -> dict[str, float]:
    """Each action is the page's first of its kind, and so its slowest."""
    open_page(browser, page)
    times = {"open": milliseconds(browser)}
    graph, track = (
        browser("evaluate", f"document.querySelector('{place} canvas').getBoundingClientRect().toJSON()")
        for place in ("#flame", "#tracks .body")
    )
    browser("fill", "#search", "check")
    times["search"] = milliseconds(browser)
    browser("mouse.click", graph["left"] + graph["width"] / 2, graph["bottom"] - 100)
    times["zoom"] = milliseconds(browser)
    browser("mouse.move", track["left"] + 0.05 * track["width"], track["top"] + 10)
    browser("mouse.down")
    browser("mouse.move", track["left"] + 0.95 * track["width"], track["top"] + 10)
    browser("mouse.up")
    times["range"] = milliseconds(browser)
    address = browser("evaluate", "location.hash")
    assert all(f"{field}=" in address for field in ("search", "zoom", "time")), address
    return times


def time_speedscope(browser: Browser, folder: Path) -> float:
    """From when it is given the file, so loading its own code is not counted."""
    file = folder / "profile.speedscope.json"
    subprocess.run([PERFLAME, "convert", "--to", "speedscope", "-o", file], cwd=folder, capture_output=True, check=True)
    open_page(browser, SPEEDSCOPE)
    browser("setInputFiles", "input[type=file]", str(file), strict=False)
    took = milliseconds(browser, strict=False)
    figure = f"{took:7.0f} ms" if took < float("inf") else f"nothing drawn in {PEER_SECONDS} s"
    print(f"  {'speedscope: open':32} {figure}  ({file.stat().st_size / 1e6:.0f} MB)")
    file.unlink()
    return took


def run() -> list[bool]:
    node, chromium = shutil.which("node"), shutil.which("chromium")
    if not (node and chromium and SPEEDSCOPE.exists()):
        print("  skipping the viewer: it needs node, chromium and `npm install`")
        return []
    folder = recorded("node")
    page = folder / "profile.html"
    compare([Contestant("perflame flame -o profile.html", [PERFLAME, "flame", "-o", str(page)])], folder)
    megabytes = page.stat().st_size / 1e6
    print(f"  {'profile.html':32} {megabytes:7.1f} MB")
    with Browser(node, "chromium", chromium) as browser:
        rounds = [use_viewer(browser, page) for _ in range(ROUNDS)]
        times = {action: statistics.median(times[action] for times in rounds) for action in rounds[0]}
        for action, took in times.items():
            print(f"  {'viewer: ' + action:32} {took:7.0f} ms")
        rival = time_speedscope(browser, folder)
    opening = times.pop("open")
    return [
        verdict(f"a file under {MOST_MEGABYTES} MB", megabytes < MOST_MEGABYTES),
        verdict(f"drawing within {MOST_TO_OPEN} ms, and before speedscope", opening <= min(MOST_TO_OPEN, rival)),
        verdict(f"answers within {MOST_TO_ANSWER} ms", max(times.values()) <= MOST_TO_ANSWER),
    ]
