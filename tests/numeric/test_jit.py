import subprocess
import sys

KERNEL = """
from newcomer.numeric.jit import kernel
from newcomer.trial_constants import STEP

@kernel()
def following(number):
    return number + STEP
"""
CALL = """
import sys, newcomer
newcomer.__path__.append(sys.argv[1])
from newcomer.trial_kernel import following
print(following(1), len(following.stats.cache_hits))
"""


def test_a_cached_kernel_follows_a_change_to_a_file_that_it_imports(tmp_path):
    (tmp_path / "trial_kernel.py").write_text(KERNEL)
    printed = []
    for step in 1, 20, 1:
        (tmp_path / "trial_constants.py").write_text(f"STEP = {step}")
        command = [sys.executable, "-B", "-c", CALL, tmp_path]
        printed.append(subprocess.check_output(command, text=True).split())
    assert printed == [["2", "0"], ["21", "0"], ["2", "1"]]
