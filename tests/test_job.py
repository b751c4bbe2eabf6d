import pytest

from crossground.runtime.process import THREAD_VARIABLES
from helpers import command

PROBE = """
import numpy
from crossground.runtime.process import limit_threads
limit_threads(1)
import cv2, scipy.linalg, threadpoolctl, torch
pools = {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
print(*pools, torch.get_num_threads(), cv2.getNumThreads())
"""


@pytest.mark.slow
def test_libraries_loaded_before_or_after_obey_the_rules_threads(tmp_path):
    (tmp_path / "probe.py").write_text(PROBE)
    two = dict.fromkeys(THREAD_VARIABLES, "2")
    assert command("probe", cwd=tmp_path, **two).stdout.split() == ["1", "1", "1"]
