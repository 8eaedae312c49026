"""What the README and the docs name must exist."""

import functools
import re

import pytest

from support.tools import ROOT, perflame

pytestmark = pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
OPTION = r"(?<![\w-])--?[a-zA-Z][\w-]*"


@functools.cache
def options_of(command):
    return set(re.findall(OPTION, perflame(command, "--help").stdout))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (path, anchor)


def test_commands_options_and_make_targets_exist(page):
    start = r"(?:^|^    |`|\| |&& )(?:\$ )?(?:sudo )?"
    code = "\n".join(re.findall(r"(?s:```.*?```)|`[^`\n]+`|^    .*", page.read_text(), re.MULTILINE))
    for command, words in re.findall(start + r"perflame (?!compat)([a-z]+)([^`|#\n]*)", code, re.MULTILINE):
        assert set(re.findall(OPTION, words.partition(" -- ")[0])) <= options_of(command), words
    for target in re.findall(start + r"make ([a-z][\w-]*)", code, re.MULTILINE):
        assert f"\n{target}:" in (ROOT / "Makefile").read_text()
