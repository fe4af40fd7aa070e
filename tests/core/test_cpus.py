import json
import os
import subprocess
import sys

import pytest

from newcomer.core import cpus

V1 = "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "sys/fs/cgroup/cpu/cpu.cfs_period_us"
several_cores = pytest.mark.skipif(cpus.cpu_count() < 2, reason="needs two cores")


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"sys/fs/cgroup/cpu.max": "150000 100000\n"}, [2]),
        ("0::/", {"sys/fs/cgroup/cpu.max": "10000 100000\n"}, [1]),
        ("0::/", {"sys/fs/cgroup/cpu.max": "max 100000\n"}, []),
        ("0::/shop.slice/fit", {"sys/fs/cgroup/shop.slice/cpu.max": "300000 100000\n"}, [3]),
        ("2:cpuset:/\n1:cpu,cpuacct:/docker/1f", {V1[0]: "400000\n", V1[1]: "100000\n"}, [4]),
        ("1:cpu:/", {V1[0]: "-1\n", V1[1]: "100000\n"}, []),
        (None, {}, []),
    ],
)
def test_quotas_are_read_as_docker_and_systemd_set_them(groups, files, expected, tmp_path):
    for name, text in (files | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(cpus._cpu_quotas(tmp_path)) == expected


@pytest.mark.parametrize(
    ("openmp", "numba", "expected"), [("3", "", 3), ("5,1", "", 5), ("3", "7", 7), ("x", "0", None)]
)
def test_the_user_s_variables_win(openmp, numba, expected, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", openmp)
    monkeypatch.setenv("NUMBA_NUM_THREADS", numba)
    assert cpus.thread_count() == (expected or cpus.cpu_count())


def printed_by(program, **variables):
    ours = {*cpus.thread_variables(1), *cpus._SLEEP_WHEN_IDLE}
    environment = {name: value for name, value in os.environ.items() if name not in ours}
    return json.loads(
        subprocess.check_output([sys.executable, "-c", program], env=environment | variables)
    )


POOLS_UNDER_A_QUOTA = """
import numpy
from newcomer.core import cpus
cpus._cpu_quotas = lambda root: [1]
cpus.cpu_count.cache_clear()
cpus.configure_threads()
import implicit.cpu._als, json, polars, threadpoolctl
pools = {(pool["user_api"], pool["num_threads"]) for pool in threadpoolctl.threadpool_info()}
print(json.dumps([sorted(pools), polars.thread_pool_size(), cpus.thread_count()]))
"""


@several_cores
@pytest.mark.skipif(sys.platform != "linux", reason="quotas are Linux's")
@pytest.mark.parametrize(("variables", "blas"), [({}, 1), ({"OPENBLAS_NUM_THREADS": "2"}, 2)])
def test_pools_keep_to_a_quota_whether_they_are_loaded_before_or_after(variables, blas):
    assert printed_by(POOLS_UNDER_A_QUOTA, **variables) == [[["blas", blas], ["openmp", 1]], 1, 1]


@pytest.mark.parametrize(
    ("variables", "policy"), [({}, "PASSIVE"), ({"OMP_WAIT_POLICY": "ACTIVE"}, "ACTIVE")]
)
def test_importing_the_library_stops_the_spinning(variables, policy):
    program = "import json, newcomer, os; print(json.dumps(os.environ['OMP_WAIT_POLICY']))"
    assert printed_by(program, **variables) == policy
