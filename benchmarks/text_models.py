"""The default text models: the first new title, many titles, and how well each language is read.

python benchmarks/text_models.py

That prints the table of languages. run.py has the jobs. languages.csv is a simulated shop, written
and translated by a language model: 8 shelves of 4 items, and a wish for each shelf.
"""

import csv
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from statistics import median

import httpx
import numpy as np
import polars as pl
import psutil

import newcomer
from bench import Bench
from measuring import Result
from newcomer.data import encoder
from newcomer.data.bert import ENGLISH, MULTILINGUAL, BertEncoder
from newcomer.data.text_cache import sentence_vectors
from service import Served, served

with Path(__file__).with_name("languages.csv").open(encoding="utf-8") as file:
    ROWS = list(csv.DictReader(file))
ITEMS = [row for row in ROWS if row["kind"] == "item"]
WISHES = [row for row in ROWS if row["kind"] == "wish"]
LANGUAGES = list(ROWS[0])[2:]
STARTS, TITLES = 3, 3000


def new_title(bench: Bench) -> Iterator[Result]:
    """From the request to a service that has read no text, until a list has the item."""
    likes = pl.DataFrame({"user": [str(n // 4) for n in range(32)], "item": map(str, range(32))})
    for name, language in ("English", "en"), ("Japanese", "ja"):
        titles = likes.select("item", title=pl.Series([row[language] for row in ITEMS]))
        shop, costs = newcomer.fit(newcomer.from_frames(likes, items=titles)), []
        for n in range(STARTS):
            shop.save(model := bench.scratch / f"{name} {n}.newcomer")
            empty_cache = {"NEWCOMER_CACHE": str(model.with_suffix(".cache"))}
            with served(model, environment=os.environ | empty_cache) as service:
                costs.append((*_listing(service, WISHES[0][language]), service.start_seconds))
        seconds, megabytes, start = map(median, zip(*costs, strict=True))
        unit = f"s, after a start of {start:.2g} s"
        yield Result.within(f"the first new title, in {name}: time", seconds, 2, unit)
        yield Result.within(f"the first new title, in {name}: memory", megabytes, 400, "MB more")


def _listing(service: Served, title: str) -> tuple[float, float]:
    url, before = f"http://127.0.0.1:{service.port}/v1", _peak_megabytes(service.process)
    with httpx.Client(base_url=url, timeout=120, trust_env=False) as http:
        start = time.perf_counter()
        http.post("items", json={"items": [{"item": "new", "title": title}]}).raise_for_status()
        listed = http.post("recommend", json={"liked": ["0"], "k": 40}).json()["items"]
        seconds = time.perf_counter() - start
    assert "new" in [each["item"] for each in listed]
    return seconds, _peak_megabytes(service.process) - before


def _peak_megabytes(process: psutil.Process) -> float:
    """Of it and its children, on Linux. Pages that they share count for each."""
    total = 0
    for each in process, *process.children(recursive=True):
        with suppress(FileNotFoundError):
            status = Path(f"/proc/{each.pid}/status").read_text()
            total += int(status.partition("VmHWM:")[2].split()[0])
    return total * 1024 / 1e6


def many_titles(bench: Bench) -> Iterator[Result]:
    """The release read every language with the English model, through sentence-transformers."""
    release, load = encoder.TorchEncoder(ENGLISH), encoder._load
    for name, model, languages in (
        ("English", ENGLISH, LANGUAGES[:1]),
        ("other languages", MULTILINGUAL, LANGUAGES[1:]),
    ):
        written, seconds = [row[language] for row in ITEMS for language in languages], []
        titles = [f"{written[n % len(written)]} {n}" for n in range(TITLES)]
        for loaded in BertEncoder(model), release:
            encoder._load, start = lambda *_, loaded=loaded: loaded, time.perf_counter()
            list(encoder.encode(model, titles))
            seconds.append(time.perf_counter() - start)
        encoder._load = load
        yield Result.against(f"{len(titles)} titles in {name}, beside the release", *seconds)


def same_shelf(model: str, languages: list[str]) -> tuple[float, float]:
    """The share that is on the right shelf: of an item's 3 nearest, and of a wish's 4 nearest."""
    texts = [row[languages[n % len(languages)]] for n, row in enumerate(ITEMS + WISHES)]
    found = sentence_vectors(model, texts)
    vectors = np.array([found[text] for text in texts], np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines = vectors @ vectors[: len(ITEMS)].T
    np.fill_diagonal(cosines, -1)
    shelves = np.array([row["shelf"] for row in ITEMS + WISHES])
    is_right = shelves[np.argsort(-cosines, axis=1)] == shelves[:, np.newaxis]
    return is_right[: len(ITEMS), :3].mean(), is_right[len(ITEMS) :, :4].mean()


def main() -> None:
    columns = {language: [language] for language in LANGUAGES} | {"mix": LANGUAGES}
    print(f"{'':22}", *(f"{name:>5}" for name in columns))
    for name, model in ("English", ENGLISH), ("multilingual", MULTILINGUAL):
        shares = np.transpose([same_shelf(model, each) for each in columns.values()])
        for task, row in zip(("items", "wishes"), shares, strict=True):
            print(f"{f'{name}, {task}':22}", *(f"{share:5.0%}" for share in row))


if __name__ == "__main__":
    main()
