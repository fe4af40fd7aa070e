"""A list over HTTP can be followed through few more files than one from the library."""

import asyncio
import sys
import threading
from pathlib import Path

import httpx

import newcomer
from newcomer.service.live.service import Service
from newcomer.service.web.app import app_for
from shop import write_shop

PACKAGE = Path(newcomer.__file__).parent


def test_one_list_over_http_enters_few_files(tmp_path):
    newcomer.fit(write_shop(tmp_path / "shop"), model="ease").save(tmp_path / "model")
    service, entered = Service(tmp_path / "model", str(tmp_path / "state")), set()

    def record(frame, *_):
        entered.add(Path(frame.f_code.co_filename))

    async def ask_twice():
        transport = httpx.ASGITransport(app_for(service, None))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as http:
            for _ in range(2):
                entered.clear()
                (await http.post("/v1/recommend", json={"user": "a1"})).raise_for_status()

    threading.setprofile(record)
    sys.setprofile(record)
    try:
        asyncio.run(ask_twice())
    finally:
        sys.setprofile(None)
        threading.setprofile(None)
        service.store.close()
    ours = sorted(str(f.relative_to(PACKAGE)) for f in entered if f.is_relative_to(PACKAGE))
    assert "recommender/pipeline.py" in ours
    assert len(ours) <= 13 + 8, " ".join(ours)
