"""The server of a small shop: it keeps the key, hands out tokens, and reports purchases.

    newcomer demo --serve --allow-origin http://127.0.0.1:8080
    python examples/storefront/server.py

It needs only Python, and a catalogue with the column `price`. It is an example, and takes no money.
"""

import argparse
import json
import os
import secrets
from functools import cached_property
from hashlib import sha256
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.error import URLError
from urllib.parse import parse_qs, urlsplit
from urllib.request import Request, urlopen

FILES = {
    "/": ("index.html", "text/html"),
    "/shop.js": ("shop.js", "text/javascript"),
    "/shop.css": ("shop.css", "text/css"),
}


def call(route, **body):
    headers = {"Content-Type": "application/json"}
    if key := os.environ.get("NEWCOMER_API_KEY"):
        headers["Authorization"] = f"Bearer {key}"
    request = Request(f"{options.service}/v1/{route}", json.dumps(body).encode(), headers)
    with urlopen(request, timeout=30) as answer:
        return json.load(answer)


class Shop(BaseHTTPRequestHandler):
    def do_GET(self):
        if (path := urlsplit(self.path).path) not in FILES:
            return self.send_error(404)
        name, kind = FILES[path]
        text = Path(__file__).with_name(name).read_text("utf-8")
        return self.answer(text.replace("{service}", options.public or options.service), kind)

    def do_POST(self):
        address = urlsplit(self.path)
        item = parse_qs(address.query).get("item", [""])[0]
        try:
            if address.path == "/token":
                # Once they have logged in, a real shop would give `user` too.
                return self.answer(call("tokens", session=self.session)["token"])
            if address.path not in ("/product", "/buy"):
                return self.send_error(404)
            # A real shop would look in its own database.
            product = call("items/get", item=item)
            title, price = product.get("title") or item, float(product.get("price") or 0)
            if address.path == "/buy":
                order = {"id": secrets.token_hex(8), "event": "purchase", "value": price}
                call("events", events=[{"session": self.session, "item": item, **order}])
            return self.answer(json.dumps({"title": title, "price": price}), "application/json")
        except URLError as error:
            return self.send_error(502, explain=str(error))

    @cached_property
    def visit(self):
        cookie = SimpleCookie(self.headers.get("Cookie", "")).get("visit")
        return cookie.value if cookie else secrets.token_hex(16)

    @property
    def session(self):
        """A hash of the cookie, so that nobody can make a cookie for another person's id."""
        return f"guest-{sha256(self.visit.encode()).hexdigest()[:16]}"

    def answer(self, text, kind="text/plain"):
        self.send_response(200)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Set-Cookie", f"visit={self.visit}; HttpOnly; SameSite=Lax")
        self.end_headers()
        self.wfile.write(text.encode())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="A small shop with lists from newcomer.")
    parser.add_argument("--service", default="http://127.0.0.1:8000", help="newcomer's address")
    parser.add_argument("--public", help="newcomer's address for browsers, if that is another")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8080)
    options = parser.parse_args()
    with ThreadingHTTPServer((options.host, options.port), Shop) as server:
        print(f"The shop is at http://{options.host}:{server.server_port}", flush=True)
        server.serve_forever()
