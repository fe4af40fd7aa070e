"""Tokens, with which a browser can ask for one person's lists and report what that person does.

A request that bears one is checked and completed here, before any route sees it. What is not
listed here is refused, so a new route or field is closed to tokens until someone opens it.
"""

import asyncio
import base64
import hmac
import json
import secrets
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Annotated, Any, NamedTuple, Self

from fastapi import FastAPI
from pydantic import BaseModel, Field, model_validator

from newcomer.core.errors import InputError
from newcomer.service.live.service import Service
from newcomer.service.reporting.ledger import MOST_PLACEMENTS
from newcomer.service.reporting.log import FLUSH_SECONDS
from newcomer.service.store.database import UnavailableError
from newcomer.service.web.errors import RefusedError, error_responses
from newcomer.service.web.fields import Id
from newcomer.service.web.schemas import Body

PREFIX = "token1."
LIFETIME_SECONDS = 900
# A person may send so many lists and events at once, and then one a second.
BURST = 60
MOST_BYTES, MOST_EVENTS, LONGEST_LIST = 100_000, 20, 100
# Those that the client shows. A catalogue may also hold costs and margins.
CARD_COLUMNS = ("title", "url", "image", "price")
_MOST_COLUMNS, _LONGEST_COLUMN = 40, 60

_EVENTS = "/v1/events"
ROUTES = frozenset({"/v1/recommend", "/v1/similar", "/v1/rank", _EVENTS})
# Without `attributes`: a rare value would give the list of the one person who has it.
_LIST_FIELDS = frozenset(
    {"user", "liked", "disliked", "interests", "wish", "item", "by", "items"}
    | {"among", "exclude", "where", "where_not", "repeats", "k", "after"}
    | {"fresh", "diversity", "at_most", "pin", "boost", "explain", "columns", "placement"}
)
# Without `value`, `weight` and `timestamp`, which move everyone's figures and lists.
_EVENT_FIELDS = frozenset({"user", "session", "item", "event", "rating", "id", "list"})
_KINDS = ("view", "click", "cart", "uncart", "like", "unlike", "dislike", "undislike")


class Visitor(NamedTuple):
    """Whom a token is for, and the items' `columns` that they may read and choose by."""

    user: str | None
    session: str | None
    columns: Sequence[str] = CARD_COLUMNS

    @property
    def name(self) -> str:
        return self.user or self.session or ""


class RateLimit:
    """A leaky bucket for each name, which holds `burst` and loses one a second."""

    def __init__(self, burst: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._burst, self._clock = burst, clock
        self._empty_at: OrderedDict[str, float] = OrderedDict()

    def take(self, name: str, count: int) -> float:
        """Returns 0, or else takes nothing and returns the seconds until there is room."""
        now, buckets = self._clock(), self._empty_at
        while buckets and next(iter(buckets.values())) <= now:
            buckets.popitem(last=False)
        empty_at = max(buckets.get(name, now), now) + count
        if (wait := empty_at - now - self._burst) > 0:
            return wait
        buckets[name] = empty_at
        buckets.move_to_end(name)
        return 0


class Tokens:
    """Replicas sign with one secret from the store, and with the key: a new key ends all tokens."""

    def __init__(self, service: Service, key: str | None) -> None:
        store, name = service.store, "token secret"
        try:
            secret = store.get(name) or store.put(name, secrets.token_bytes(32), if_absent=True)
        except UnavailableError as error:
            raise InputError(str(error), "Start again once it is back.") from error
        self._secret = secret + (key or "").encode()
        self._lists, self._rate = service.lists, RateLimit(BURST)
        self._opened_placements: set[str] = set()

    def issue(self, visitor: Visitor) -> str:
        claims = json.dumps([*visitor, int(time.time()) + LIFETIME_SECONDS])
        return self._signed(PREFIX + base64.urlsafe_b64encode(claims.encode()).decode())

    def verify(self, token: str) -> Visitor:
        signed = token.rpartition(".")[0]
        if not hmac.compare_digest(token.encode(), self._signed(signed).encode()):
            raise RefusedError.unauthorised("This token is not from this service.")
        claims = base64.urlsafe_b64decode(signed.removeprefix(PREFIX))
        user, session, columns, expiry = json.loads(claims)
        if time.time() >= expiry:
            raise RefusedError.unauthorised("The token has expired. Get another.")
        return Visitor(user, session, tuple(columns))

    async def confine(self, visitor: Visitor, route: str, sent: bytes) -> bytes:
        """The body, with the visitor named in it."""
        self._spend(visitor, 1)
        try:
            body = _object(json.loads(sent), "body")
        except (ValueError, RecursionError):
            raise RefusedError(400, "Input should be JSON.", "body") from None
        if route == _EVENTS:
            await self._confine_events(visitor, body)
        else:
            _confine(body, _LIST_FIELDS, {"user": visitor.name})
            allowed = {column.casefold() for column in visitor.columns}
            for field, column in _columns_in(body):
                if column.casefold() not in allowed:
                    cause = "The token does not name this column. Give `columns` to /v1/tokens."
                    raise RefusedError(403, cause, field)
            if isinstance(k := body.get("k"), int) and k > LONGEST_LIST:
                raise RefusedError(403, f"With a token, it can be at most {LONGEST_LIST}.", "k")
            if isinstance(placement := body.get("placement"), str):
                self._check_placement(placement)
        return json.dumps(body).encode()

    async def _confine_events(self, visitor: Visitor, body: dict[str, Any]) -> None:
        _confine(body, frozenset({"events"}), {})
        if not isinstance(events := body.get("events"), list):
            raise RefusedError(422, "Input should be a valid list.", "events")
        if len(events) > MOST_EVENTS:
            raise RefusedError(403, f"A token can send {MOST_EVENTS} at a time.", "events")
        self._spend(visitor, max(len(events) - 1, 0))
        own = {"user": visitor.user, "session": visitor.session}
        for n, event in enumerate(events):
            _confine(_object(event, at := f"events.{n}"), _EVENT_FIELDS, own, f"{at}.")
            if event.get("event") not in (None, *_KINDS):
                cause = f"A token can report only: {', '.join(_KINDS)}. Your server sends the rest."
                raise RefusedError(403, cause, f"{at}.event")
            if isinstance(listed := event.get("list"), str):
                await self._check_list(visitor, listed, f"{at}.list")

    async def _check_list(self, visitor: Visitor, listed: str, field: str) -> None:
        """A click on another person's list would count in that person's figures."""
        try:
            while await asyncio.to_thread(self._lists.pages, listed, visitor.name) is None:
                await asyncio.sleep(FLUSH_SECONDS)
        except InputError:
            cause = "A token can name only a list that its person got in the last day."
            raise RefusedError(403, cause, field) from None
        except UnavailableError as error:
            raise RefusedError.unavailable(error) from None

    def _check_placement(self, name: str) -> None:
        """Half of the room is kept for the shop's server, so that no visitor can use it all up."""
        known, opened = self._lists.placements, self._opened_placements
        if name not in known and name not in opened:
            if len(known | opened) >= MOST_PLACEMENTS // 2:
                cause = "Tokens can open no more placements. Ask for one list in it with the key."
                raise RefusedError(403, cause, "placement")
            opened.add(name)

    def _spend(self, visitor: Visitor, count: int) -> None:
        if wait := self._rate.take(visitor.name, count):
            cause = "Too many requests for this person. Wait, and send it again."
            raise RefusedError(429, cause, None, {"Retry-After": f"{int(wait) + 1}"})

    def _signed(self, text: str) -> str:
        return f"{text}.{hmac.new(self._secret, text.encode(), 'sha256').hexdigest()}"


def _object(value: object, field: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise RefusedError(422, "Input should be an object.", field)
    return value


def _columns_in(body: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each field with a column that it names. One of a wrong type is for its route to refuse."""

    def texts(value: object) -> list[str]:
        parts = value if isinstance(value, list | dict) else ()
        return [each for each in parts if isinstance(each, str)]

    for field in ("columns", "where", "where_not", "at_most"):
        yield from ((field, column) for column in texts(body.get(field)))
    pairs = (interest.partition("=") for interest in texts(body.get("interests")))
    yield from (("interests", column.strip()) for column, equals, _ in pairs if equals)
    for boost in boosts if isinstance(boosts := body.get("boost"), list) else ():
        if isinstance(boost, dict):
            yield from (("boost", column) for column in texts(boost.get("where")))


def _confine(
    body: dict[str, Any], allowed: frozenset[str], own: Mapping[str, str | None], path: str = ""
) -> None:
    """Refuse what a token cannot send, and fill in its `own` ids."""
    for field, value in body.items():
        if field not in allowed:
            raise RefusedError(403, "A token cannot send this field.", path + field)
        if field in own and value is not None and str(value) != own[field]:
            raise RefusedError(403, "The token is not for this person.", path + field)
    body.update(own)


class TokenBody(Body):
    """With both, the token's first event joins the visit to the account."""

    user: Id | None = None
    session: Id | None = Field(None, description="For a guest.")
    columns: list[Annotated[str, Field(max_length=_LONGEST_COLUMN)]] = Field(
        [],
        max_length=_MOST_COLUMNS,
        description=f"The columns that it may use, beside {', '.join(CARD_COLUMNS)}.",
    )

    @model_validator(mode="after")
    def _has_a_person(self) -> Self:
        if not (self.user or self.session):
            cause = "Field required, unless a session stands in for it"
            raise InputError(cause).for_argument("user")
        return self


class TokenResponse(BaseModel):
    token: str = Field(description="The bearer for this person's lists and events.")
    expires_in: int = Field(description="Seconds.")


def add_token_routes(app: FastAPI, tokens: Tokens) -> None:
    @app.post("/v1/tokens", name="tokens", responses=error_responses())
    async def issue(body: TokenBody) -> TokenResponse:
        """A token for a browser, which can only ask and report for one person."""
        token = tokens.issue(Visitor(body.user, body.session, (*CARD_COLUMNS, *body.columns)))
        return TokenResponse(token=token, expires_in=LIFETIME_SECONDS)
