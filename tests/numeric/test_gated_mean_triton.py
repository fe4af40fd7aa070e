"""Triton's interpreter takes code that its compiler refuses, so the kernel is compiled here too."""

import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

# Each launch only compiles, for an H100 that need not be there.
COMPILE = """
from unittest.mock import Mock
import numpy as np, torch, triton
from triton.backends.compiler import GPUTarget
from newcomer.numeric import gated_mean_triton as module
from newcomer.numeric.gated_mean import Edges

driver = Mock(**{"get_current_target.return_value": GPUTarget("cuda", 90, 32)})
triton.runtime.driver.set_active(driver)
run = module._kernel.run
module._kernel.run = lambda *given, **options: print(
    len(run(*given, **options | {"warmup": True}).asm["cubin"])
)
for count, width in (1, 1), (301, 19), (128, 1024):
    zeros = np.zeros(count, np.int32)
    edges = Edges(np.array([0, count]), zeros, zeros, np.ones(count, "f4"), zeros, zeros)
    for inner in False, True:
        means, pullback = module.gated_mean(edges, inner, *torch.ones(3, 1, width))
        pullback(means)
"""


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("triton"), reason="needs the extra newcomer[gpu]")
def test_the_kernel_compiles_for_a_gpu(tmp_path):
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", COMPILE]
    ended = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    assert [int(size) > 0 for size in ended.stdout.split()] == [True] * 12
