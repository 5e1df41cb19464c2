import os
from pathlib import Path

import pytest

from specfind._ext import forest


@pytest.mark.skipif(not os.environ.get("SPECFIND_CHECKED"), reason="only for `make test-memory`")
def test_the_checked_kernels_are_the_ones_under_test():
    assert b"__asan_report_load" in Path(forest.__file__).read_bytes()
