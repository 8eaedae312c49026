import pytest

from support.tools import BUILD, tool


def test_the_c_unit_tests():
    if not (BUILD / "unit_tests").exists():
        pytest.skip("cmocka is not installed")
    assert "[       OK ]" in tool(BUILD / "unit_tests")
