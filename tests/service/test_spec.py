import subprocess

import pytest

from command import NEWCOMER

SETTINGS = """
seed = 0
suppress-health-check = ["all"]
request-timeout = 120
headers = { Authorization = "Bearer key" }
generation.max-examples = 40
# Whether a column or a rating is acceptable depends on the model, which no spec can say.
checks.positive_data_acceptance.enabled = false
# A body that is too large is refused before it is read.
checks.negative_data_rejection.expected-statuses = [400, 401, 413, 415, 422]
"""


@pytest.mark.slow
def test_schemathesis_finds_no_failure_and_no_answer_outside_the_spec(launch, model, tmp_path):
    shop = launch("serve", model, key="key")
    (tmp_path / "schemathesis.toml").write_text(SETTINGS)
    command = [NEWCOMER.with_name("schemathesis"), "run", f"{shop.url}/openapi.json", "--no-color"]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    report = "\n".join(line[:300] for line in (ended.stdout + ended.stderr).splitlines())
    assert ended.returncode == 0, report
    statuses = {line.get("status") for line in shop.log()}
    assert {200, 401, 422} <= statuses
    assert "error" not in {line["level"] for line in shop.log()}
