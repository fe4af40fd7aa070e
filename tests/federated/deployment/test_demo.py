"""`federate demo`, which starts the other commands as a user would."""

import os
import re
import signal

import pytest

from federated.deployment.loopback import assert_same_parameters, wait_for

pytestmark = pytest.mark.slow

# Every Python process loads this as it starts.
WIRETAP = """
import os, sys

def listen(event, details):
    if event in ("socket.connect", "socket.sendto", "socket.bind", "socket.getaddrinfo"):
        address = details if event == "socket.getaddrinfo" else details[1]
        with open(os.environ["WIRETAP"], "a") as file:
            print(event, *address[:2], file=file)

sys.addaudithook(listen)
"""


def demo(federation, spec, *flags, **options):
    chosen = "--nodes", 2, "--model", spec, "--text-model", "none", "--out", federation.out
    return federation.command("demo", federation.data, *chosen, *flags, **options)


def test_ctrl_c_leaves_no_process_and_the_demo_resumes(loopback):
    federation, spec = loopback(), "fedppr:rounds=50,share=0.5"
    first = demo(federation, spec, "--task", "rating")
    first.says("Round 10 of")
    first.signal(signal.SIGINT)
    first.ends(130)
    assert not federation.out.exists()

    second = demo(federation, spec, "--task", "rating")
    second.ends()
    reached = max(map(int, re.findall(r"Round (\d+) of", first.said)))
    assert int(re.search(r"Resuming after round (\d+)", second.said)[1]) >= reached
    assert_same_parameters(federation.out, federation.simulated(spec, "rating"))
    assert not list(federation.folder.glob("model.*"))


def test_a_demo_that_is_killed_takes_its_processes_with_it(loopback):
    process = demo(loopback(), "fedmf:rounds=100000")
    process.says("node-2 has joined")
    assert len(process.survivors()) == 4
    process.process.kill()
    wait_for(lambda: not process.survivors())


def test_no_process_looks_beyond_loopback_whatever_the_environment_says(
    loopback, closed_address, tmp_path
):
    (tmp_path / "sitecustomize.py").write_text(WIRETAP)
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")]),
        "WIRETAP": str(tmp_path / "tap"),
        "https_proxy": f"http://{closed_address}",
        "HOME": str(tmp_path / "home"),
    }
    process = demo(loopback(), "fr-csu:rounds=2", "--epsilon", 8, env=environment)
    process.ends()
    assert "within epsilon 8 for each user" in process.said
    contacts = [line.split() for line in (tmp_path / "tap").read_text().splitlines()]
    assert {host for _, host, _ in contacts} <= {"127.0.0.1", "::1"}
    # The server's is the one address that anything connects to, so the proxy was not used.
    (address,) = {f"{host}:{port}" for event, host, port in contacts if event == "socket.connect"}
    assert f"Listening at https://{address}," in process.said
    assert not (tmp_path / "home" / ".flwr").exists()
