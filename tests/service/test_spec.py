import subprocess

import pytest

from command import NEWCOMER

# Whether a column or a rating is acceptable depends on the model, which no spec can say.
CHECKS = ["--checks", "all", "--exclude-checks", "positive_data_acceptance"]


@pytest.mark.slow
def test_schemathesis_finds_no_failure_and_no_answer_outside_the_spec(launch, model, tmp_path):
    shop = launch("serve", model, key="key")
    command = [NEWCOMER.with_name("schemathesis"), "run", f"{shop.url}/openapi.json", *CHECKS]
    command += ["--header", "Authorization: Bearer key", "--max-examples", "40", "--seed", "0"]
    command += ["--suppress-health-check", "all", "--request-timeout", "120", "--no-color"]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout
    statuses = {line.get("status") for line in shop.log()}
    assert {200, 401, 422} <= statuses
    assert {line["level"] for line in shop.log()} == {"info"}
