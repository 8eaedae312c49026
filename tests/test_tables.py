"""What the tables say, how their rows are chosen, and the summary of `run`."""

import pytest

from support.tools import perflame


@pytest.fixture
def save(tmp_path):
    def write(text):
        (tmp_path / "stacks").write_text(text)
        return tmp_path / "stacks"

    return write


def test_flame_refuses_a_name_that_promises_another_format(save, tmp_path):
    path = save("main 1\n")
    for name in ("x.png", "x.PDF"):
        said = perflame("flame", path, "-o", tmp_path / name, status=2).stderr
        assert ".svg" in said and ".html" in said and not (tmp_path / name).exists()
    perflame("flame", path, "-o", tmp_path / "x.png.tmp")
    assert "<svg" in (tmp_path / "x.png.tmp").read_text()
