"""Real services, each in a process of its own, on real databases."""

import json
import os
import re
import resource
import secrets
import shutil
import subprocess
import time
from contextlib import contextmanager
from dataclasses import replace

import httpx
import numpy as np
import psycopg
import pytest
from playwright.sync_api import sync_playwright
from sqlalchemy import make_url

import newcomer
from command import NEWCOMER
from newcomer.core.catalog import TextVectors
from shop import write_shop

PATIENCE = 120


class Served:
    def __init__(self, arguments, log, key=None, **environment):
        self.log_file, self.arguments = log, arguments
        with log.open("w") as errors:
            self.process = subprocess.Popen(
                [NEWCOMER, *arguments, "--port", "0"],
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                env=os.environ | {"NEWCOMER_API_KEY": key or ""} | environment,
            )
        found = next(filter(None, (re.search(r"http://\S+", s) for s in self.process.stdout)), None)
        assert found, log.read_text()
        self.url = found[0]
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.http = httpx.Client(
            base_url=self.url, headers=headers, timeout=PATIENCE, trust_env=False
        )

    def post(self, route, status=200, /, **body):
        answer = self.http.post(f"/v1/{route}", json=body)
        assert answer.status_code == status, answer.text
        return answer.json()

    def tell(self, user, *items, **columns):
        return self.post("events", events=[{"user": user, "item": i, **columns} for i in items])

    def scores(self, route="recommend", /, **body):
        return [(each["item"], each["score"]) for each in self.post(route, **body)["items"]]

    def ids(self, **body):
        return [item for item, _ in self.scores(**body)]

    def met(self, user):
        """The items that the user's list leaves out."""
        return set(self.ids(k=1000)) - set(self.ids(user=user, k=1000))

    def history(self, user):
        answer = self.http.post("/v1/users/get", json={"user": user})
        return [] if answer.status_code == 404 else [row["item"] for row in answer.json()["events"]]

    @contextmanager
    def files_limited_to(self, size):
        """As on a full disk. Permissions would not stop root."""
        usual = resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (size, usual[1]))
        try:
            yield
        finally:
            resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, usual)

    def health(self):
        return self.http.get("/health").json()

    def log(self):
        return [json.loads(line) for line in self.log_file.read_text().split("\n")[:-1]]

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, self.log_file.read_text()[-2000:]
            time.sleep(0.05)

    def replace_model(self, write):
        """Call `write`, and wait until the file that it wrote is served."""

        def replacements():
            return sum(line["message"] == "the model is replaced" for line in self.log())

        before = replacements()
        write()
        self.until(lambda: replacements() > before)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        self.process.terminate()
        self.process.communicate(timeout=PATIENCE)
        self.http.close()


def launcher(tmp_path_factory):
    started = []

    def launch(*arguments, **options):
        started.append(Served(arguments, tmp_path_factory.mktemp("log") / "log", **options))
        return started[-1]

    yield launch
    for served in started:
        served.close()


launch = pytest.fixture(launcher, name="launch")
launch_for_module = pytest.fixture(launcher, name="launch_for_module", scope="module")


@pytest.fixture(scope="session")
def shop_folder(tmp_path_factory):
    return write_shop(tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="session")
def shop_model(shop_folder, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "shop.newcomer"
    newcomer.fit(shop_folder, text_model=None).save(path)
    return path


@pytest.fixture(scope="session")
def quick_model(shop_folder, tmp_path_factory):
    path = tmp_path_factory.mktemp("quick") / "shop.newcomer"
    newcomer.fit(shop_folder, model="ease").save(path)
    return path


@pytest.fixture
def model(shop_model, tmp_path):
    """A copy, to replace or to keep a state beside."""
    return shutil.copyfile(shop_model, tmp_path / "shop.newcomer")


@pytest.fixture
def name_text_model(model, shop_folder):
    """Makes the `model` one that reads text, with no need of the text model itself."""

    def rename(name):
        fitted = newcomer.fit(shop_folder, model="knn")
        vectors = np.zeros((len(fitted.dataset.catalog), 384), np.float16)
        catalog = replace(fitted.dataset.catalog, text=TextVectors(name, vectors, vectors[:0]))
        replace(fitted, dataset=replace(fitted.dataset, catalog=catalog)).save(model)

    return rename


@pytest.fixture(scope="module")
def shop(launch_for_module, shop_model, tmp_path_factory):
    """One service for a module, whose tests keep to users of their own."""
    folder = tmp_path_factory.mktemp("served")
    model = shutil.copy(shop_model, folder)
    return launch_for_module("serve", model, "--state", folder / "state")


@pytest.fixture
def postgresql_admin():
    if not (url := os.environ.get("NEWCOMER_TEST_POSTGRESQL")):
        pytest.skip(
            "needs a PostgreSQL to make databases in: set NEWCOMER_TEST_POSTGRESQL to its URL"
        )
    with psycopg.connect(url, autocommit=True) as admin:
        yield admin


@pytest.fixture
def postgresql(postgresql_admin):
    """The URL of an empty database."""
    name = f"newcomer_test_{secrets.token_hex(4)}"
    postgresql_admin.execute(f"CREATE DATABASE {name}")
    url = make_url(os.environ["NEWCOMER_TEST_POSTGRESQL"]).set(database=name)
    yield url.render_as_string(hide_password=False)
    postgresql_admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgresql"])
def state(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "state")
    return request.getfixturevalue("postgresql")


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium, as the command `chromium`")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a service's page or a site. It must raise no error, and load nothing from a third."""
    contexts, faults = [], []

    def opened(shop, url=None, **device):
        own = shop.url, url or shop.url
        contexts.append(browser.new_context(reduced_motion="reduce", **device))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        page.on("request", lambda to: to.url.startswith(own) or faults.append(to.url))
        page.goto(url or shop.url)
        return page

    yield opened
    for context in contexts:
        context.close()
    assert faults == []
