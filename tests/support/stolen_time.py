"""A virtual machine's host can take a core away for tens of milliseconds, which spoils a measurement of time.

A test that then misses an `approx` is run again, with a warning. No other failure is.
"""

import functools
import warnings
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

MOST_TRIES = 3
caches = []


def cached_measurement(function):
    """As functools.cache, until a test has to be run again."""
    caches.append(functools.cache(function))
    return caches[-1]


def stolen_ticks():
    return int(Path("/proc/stat").read_text().split()[8])


def missed_approx(report):
    crash = getattr(report.longrepr, "reprcrash", None)
    return report.failed and report.when == "call" and crash and "±" in crash.message


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item, nextitem):
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for tries in range(1, MOST_TRIES + 1):
        before = stolen_ticks()
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        if tries == MOST_TRIES or stolen_ticks() == before or not any(map(missed_approx, reports)):
            break
        warnings.warn(f"{item.nodeid} is run again: it missed a value while the host took a core away", stacklevel=1)
        for cache in caches:
            cache.cache_clear()
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True
