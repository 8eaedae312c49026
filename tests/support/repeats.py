"""Lists the failures that scripts/test may repeat: those of live recordings, which the scheduler can upset."""

import os
import re
from pathlib import Path

import pytest

MOST_FAILURES = 3
# These are faults however rarely they show. A sanitizer ends perflame with the status 99.
CRASH = re.compile(r"Sanitizer:|runtime error:|TimeoutExpired|(assert |returncode=)(99|-6|-11)\b")
failures = []


def pytest_collection_modifyitems(items):
    for item in items:
        if {"recorder", "record_scene"} & set(item.fixturenames):
            item.add_marker(pytest.mark.live)


def pytest_runtest_logreport(report):
    if report.failed:
        failures.append(report)


def pytest_collectreport(report):
    pytest_runtest_logreport(report)


def may_be_repeated(report):
    return "live" in getattr(report, "keywords", ()) and not CRASH.search(report.longreprtext)


def pytest_sessionfinish(session, exitstatus):
    path = os.environ.get("PERFLAME_REPEATS")
    if not path or hasattr(session.config, "workerinput") or exitstatus != pytest.ExitCode.TESTS_FAILED:
        return
    if len(failures) <= MOST_FAILURES and all(map(may_be_repeated, failures)):
        Path(path).write_text("".join(f"{report.nodeid}\n" for report in failures))
