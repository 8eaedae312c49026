"""Runtime frames through the database."""

from support.synthetic_runtimes import STACKS, mixed_recording
from support.tools import fold


def test_they_come_back_as_they_were_pushed(single, build, tmp_path):
    single.push(mixed_recording(build, tmp_path).save(tmp_path))
    assert fold(*single.query) == STACKS
