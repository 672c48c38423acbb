"""The cache of compiled kernels."""

import subprocess
import sys

CALLER = """
from fieldwise.core.compiled import kernel
from helper import OFFSET, scaled

@kernel
def total(x):
    return scaled(x) + OFFSET

print(total(1), sum(total.stats.cache_hits.values()))
"""
HELPER = """
from fieldwise.core.compiled import subroutine

FACTOR, OFFSET = {}, {}

@subroutine
def scaled(x):
    return FACTOR * x{}
"""


def test_the_cache_is_used_until_a_helper_or_a_constant_in_another_file_changes(tmp_path):
    def run(*helper):
        (tmp_path / "helper.py").write_text(HELPER.format(*helper))
        return subprocess.check_output([sys.executable, "-B", tmp_path / "caller.py"], text=True).split()

    (tmp_path / "caller.py").write_text(CALLER)
    assert run(2, 10, "") == ["12", "0"]
    assert run(2, 10, "  # Only a comment.") == ["12", "1"]
    assert run(3, 10, "") == ["13", "0"]
    assert run(3, 20, "") == ["23", "0"]
    assert run(3, 20, " + 1") == ["24", "0"]
