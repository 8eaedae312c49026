"""Each fuzz target still builds its seeds and runs them, so that `make fuzz` cannot rot unseen."""

import pytest
from seeds import PARSERS

from support import clickhouse
from support.skips import Lack, require
from support.tools import BARE, BUILD, build_flags, need, tool


@pytest.mark.parametrize("name", PARSERS)
def test_the_seeds_run(name, perf, request, tmp_path):
    require(not build_flags("-flto"), Lack.BUILD_OPTIONS, "the harness is not built with link-time optimisation")
    if name == "perf_data":
        request.getfixturevalue("tracefs")
    if name == "clickhouse":
        need(clickhouse.PROGRAM or "clickhouse-server")
    target = PARSERS[name](tmp_path)
    if target.way == "memory":
        request.getfixturevalue("sandbox")  # It skips the test without ptrace.
    seeds = target.save_seeds(tmp_path / "seeds")
    profiles = int(tool(BUILD / "fuzz_replay", *seeds, env=BARE | target.environment(tmp_path)))
    assert seeds and (profiles > 0) == (target.way in ("reading", "decoding", "answers", "heap", "memory"))
