"""Using the viewer as a person does, and reading what it shows."""

import itertools
import re
from dataclasses import dataclass
from urllib.parse import parse_qsl
from xml.etree import ElementTree

import pytest

from browser.remote import Browser
from support.tools import ROOT, need, perflame

SVG = "{http://www.w3.org/2000/svg}"
BOX_HEIGHT = 18
NANOSECONDS = {"": 1, "ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9}


BROWSERS = {"chromium": "chromium", "firefox": "firefox-esr"}


def start_browser(kind="chromium"):
    if not (ROOT / "node_modules" / "playwright-core").exists():
        pytest.skip("playwright-core is not installed")
    return Browser(need("node"), kind, need(BROWSERS[kind]))


def number(text):
    """Of "1,234" or "1.25 ms"; a time is in nanoseconds."""
    digits, _, unit = text.partition(" ")
    return float(digits.replace(",", "")) * NANOSECONDS[unit]


def as_shown(value):
    """Times have three digits."""
    return pytest.approx(value, rel=0.005)


@dataclass
class Box:
    """Placed from the top left of the picture."""

    name: str
    facts: dict
    x: float
    y: float
    width: float
    fill: str

    @property
    def weight(self):
        return number(re.search(r"\(([\d,.]+(?: [nµm]?s\b)?)", self.facts["Total"])[1])


class Viewer:
    def __init__(self, browser, folder):
        self.browser, self.path = browser, folder / "profile.html"
        self.loads = itertools.count()

    def open(self, *arguments, fragment=""):
        """Writes the page from these arguments. Gives what perflame said."""
        said = perflame("flame", *arguments, "-o", self.path).stderr
        self.load(fragment)
        return said

    def resize(self, width, height=800):
        self.browser("setViewportSize", {"width": width, "height": height})

    def load(self, fragment):
        """Another query makes the browser read the file anew."""
        self.browser("goto", f"{self.path.as_uri()}?{next(self.loads)}#{fragment}")
        self.do("waitForSelector", "#page")

    def do(self, *call):
        """Calls a method of the page, and waits for the drawing that follows."""
        self.browser(*call)
        self.read("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

    def read(self, expression):
        return self.browser("evaluate", expression)

    def press(self, *keys):
        for key in keys:
            self.do("keyboard.press", key)

    def search(self, text):
        self.do("fill", "#search", text)

    def matched(self):
        """In percent."""
        return float(re.fullmatch(r"Matched: <?([\d.]+)%", self.text("#matched"))[1])

    def wait_until(self, condition):
        """Playwright's own way needs eval(), which the page forbids."""
        self.do("evaluate", f"(async () => {{ while (!({condition})) await new Promise(requestAnimationFrame); }})()")

    def back(self):
        self.do("evaluate", "new Promise((done) => { onpopstate = () => done(); history.back(); })")

    def is_in_sight(self, selector):
        place = self.place(selector)
        return place["height"] > 0 and place["top"] >= 0 and place["bottom"] <= self.read("innerHeight")

    def shares_mended(self, cause):
        """Of the findings in Trust that have this cause."""
        rows = self.read("[...document.querySelectorAll('#findings tr')].map((row) => row.innerText)")
        return [row.split()[0] for row in rows if cause in row]

    def chips(self):
        return self.read("[...document.querySelectorAll('.chip')].map((chip) => chip.textContent)")

    def scrolled(self, selector):
        return self.read(f"document.querySelector({selector!r}).scrollTop")

    def scroll(self, selector, top):
        self.do("evaluate", f"document.querySelector({selector!r}).scrollTop = {top}")

    def place(self, selector):
        return self.read(f"document.querySelector({selector!r}).getBoundingClientRect().toJSON()")

    def text(self, selector):
        return self.read(f"document.querySelector({selector!r}).innerText")

    def fragment(self):
        return self.read("location.hash.slice(1)")

    def state(self):
        return dict(parse_qsl(self.fragment()))

    def rows(self, table):
        cells = "[...row.children].map((cell) => cell.title || cell.textContent)"
        return self.read(f"[...document.querySelectorAll('{table} .row')].map((row) => {cells})")

    def click_row(self, table, text, *modifiers):
        self.do("click", f"{table} .row > [title={text!r}]", {"modifiers": modifiers})

    def drag(self, selector, start, end):
        """Between two shares of an element's width."""
        place = self.place(selector)
        self.browser("mouse.move", place["x"] + start * place["width"], place["y"] + 10)
        self.browser("mouse.down")
        self.browser("mouse.move", place["x"] + end * place["width"], place["y"] + 10)
        self.do("mouse.up")

    def tooltip_at(self, x, y):
        self.do("mouse.move", x, y)
        return self.text("#tooltip") if self.read("!document.querySelector('#tooltip').hidden") else ""

    def export(self):
        return ElementTree.fromstring(self.browser("download", "#export"))

    def boxes(self):
        """A canvas cannot be read, so these come from the exported picture."""
        rects = [rect for rect in self.export().iter(f"{SVG}rect") if len(rect)]
        left, top = (min(float(rect.get(axis)) for rect in rects) for axis in "xy")
        boxes = []
        for rect in rects:
            name, *lines = rect[0].text.split("\n")
            facts = dict(line.split(": ") for line in lines if ": " in line)
            x, y, width = (float(rect.get(attribute)) for attribute in ("x", "y", "width"))
            boxes.append(Box(name, facts, x - left, y - top, width, rect.get("fill")))
        return boxes

    def labels(self):
        """Each box's name, with the text that is written on it."""
        return [
            (rect[0].text.partition("\n")[0], text.text)
            for rect, text in itertools.pairwise(self.export())
            if len(rect) and text.tag == f"{SVG}text" and 0 < float(text.get("y")) - float(rect.get("y")) < BOX_HEIGHT
        ]

    def middle_of(self, name):
        """On the screen, of the widest box with this name in an upright flame graph."""
        boxes, canvas = self.boxes(), self.place("#flame canvas")
        box = max((box for box in boxes if box.name == name), key=lambda box: box.width)
        above_root = max(box.y for box in boxes) - box.y
        return canvas["x"] + box.x + box.width / 2, canvas["bottom"] - above_root - BOX_HEIGHT / 2

    def graph(self):
        """The weight of each box of the flame graph, by the names on the way to it."""
        boxes = self.boxes()
        root = next(box for box in boxes if box.name == "all")
        paths, weights = [(root, ())], {}
        for box in sorted(boxes, key=lambda box: abs(box.y - root.y))[1:]:
            below = (path for other, path in reversed(paths) if carries(other, box))
            paths.append((box, (*next(below), box.name)))
            weights[paths[-1][1]] = box.weight
        return weights

    def functions(self):
        """As support.tools.report() gives them."""
        return {row[4]: (number(row[1]), number(row[3])) for row in self.rows("#function-list")}


def carries(caller, callee):
    return abs(caller.y - callee.y) == BOX_HEIGHT and caller.x <= callee.x <= caller.x + caller.width
