"""The manual's examples, run as they are written."""

import json
import re
import shutil
import socket
import ssl
import subprocess
from pathlib import Path

import httpx
import pytest

from newcomer.service.web import fields

DOCS = Path(__file__).parents[2] / "docs"
NGINX = """
daemon off; master_process off; pid nginx.pid; events {}
http { access_log off; client_body_temp_path .; proxy_temp_path .; include site.conf; }
"""


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.S)


def needs(*commands):
    return pytest.mark.skipif(not all(map(shutil.which, commands)), reason=f"needs {commands}")


@needs("curl")
def test_each_request_is_answered_with_no_warning(shop):
    _, *examples = blocks("service.md", "sh")
    script = "".join(examples).replace("http://127.0.0.1:8000", shop.url)
    said = subprocess.check_output(["sh", "-e"], input=script.replace("-sS", r"-sSw '\n'").encode())
    answers = [json.loads(line) for line in said.splitlines()]
    assert [answer.get("warnings") for answer in answers] == [[]] * script.count("\npost ")
    listing, refusal = map(json.loads, blocks("service.md", "json"))
    assert answers[1].keys() == listing.keys()
    assert answers[1]["items"][0].keys() == listing["items"][0].keys()
    body = '{"events": [{"user": "ann", "item": "s1", "rating": NaN}]}'
    headers = {"Content-Type": "application/json"}
    assert shop.http.post("/v1/events", content=body, headers=headers).json() == refusal


def test_the_metrics_are_those_that_are_described(shop):
    served = re.findall(r"^# TYPE (newcomer_\w+)", shop.http.get("/metrics").text, re.M)
    table = (DOCS / "production.md").read_text().partition("| In `/metrics`")[2]
    assert set(re.findall(r"`(newcomer_\w+)`", table)) == set(served)


@pytest.mark.slow
@needs("nginx", "openssl")
def test_behind_the_proxy_one_replica_can_die(launch, model, postgresql, tmp_path):
    one, two = (launch("serve", model, "--state", postgresql, key="key") for _ in range(2))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (site,) = blocks("production.md", "nginx")
    for written, here in {
        "127.0.0.1:8001": one.url.removeprefix("http://"),
        "127.0.0.1:8002": two.url.removeprefix("http://"),
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/newcomer/": "",
    }.items():
        site = site.replace(written, here)
    (tmp_path / "site.conf").write_text(site)
    (tmp_path / "nginx.conf").write_text(NGINX)
    certify = "openssl req -x509 -nodes -subj /CN=shop -addext subjectAltName=IP:127.0.0.1"
    subprocess.check_call(f"{certify} -keyout key.pem -out cert.pem".split(), cwd=tmp_path)

    url = f"https://127.0.0.1:{port}"
    proxied = httpx.Client(
        base_url=url,
        headers={"Authorization": "Bearer key", "Origin": url},
        timeout=120,
        transport=httpx.HTTPTransport(
            ssl.create_default_context(cafile=tmp_path / "cert.pem"), retries=8
        ),
    )
    command = ["nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as proxy, proxied:
        try:
            largest = b"{}".rjust(fields.MOST_BYTES)
            headers = {"Content-Type": "application/json"}
            proxied.post("/v1/recommend", content=largest, headers=headers).raise_for_status()
            for n in range(1, 7):
                if n == 4:
                    one.kill()
                event = {"user": "ann", "item": f"s{n}", "id": n}
                proxied.post("/v1/events", json={"events": [event]}).raise_for_status()
        finally:
            proxy.terminate()
    assert two.met("ann") == {f"s{n}" for n in range(1, 7)}
    assert any(line.get("route") == "/v1/events" for line in one.log())
