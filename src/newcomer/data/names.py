"""The names that shops, logs and research sets give their columns."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from newcomer.data.sheet import Part

# For each role, lines of names as `plain` spells them. A name on an earlier line wins, and two on
# one line leave the role in doubt. `a/b+c/d` stands for ac, ad, bc and bd.
_ID = "id/no/nr/num/number/code/key/#"
_USER = (
    f"user/customer/cust/client/member/visitor/buyer/shopper/reader/reviewer/patron+{_ID} "
    f"borrower/subscriber/listener/viewer/student/player+{_ID} uid customeruniqueid userpseudoid "
    "customeruserid kundennummer kundennr kundenid kdnr idclient idcliente "
    "codeclient numeroclient codigocliente klantnummer",
    "customer client member visitor buyer shopper reader reviewer patron borrower username "
    "accountid cardnumber householdkey householdid kunde cliente",
    "customer/user/buyer/billing/contact/+email/emailaddress emailbilling",
    "customer/client/buyer/member/patron/borrower+name",
)
_ITEM = (
    "item/product/prod/article/movie/film/book/song/track/game/app/video/listing+id "
    "content/course/recipe/business/anime/artist/news/bib/record+id iid sku skuid stockcode asin "
    "item/product/article/stock+no/nr/num/number/code/key item/product/lineitem/lineitems+sku "
    "itemssku artikelnummer artikelnr artnr idproduit idproducto codeproduit codigoproducto bibnum",
    "isbn isbn13 ean upc gtin barcode itembarcode variantid variantsku parentasin",
    "product article movie film book song track game artikel produit producto",
    "item/product/lineitem/lineitems/book/movie/track/game+name/title/description title",
)
_TITLE = (
    "item/product/prod/lineitem/lineitems/items/book/movie/film/track/game/article+name/title "
    "artikelname bezeichnung titel titre titulo",
    "name product",
)
_DESCRIPTION = ("item/product/short/long/detail+description/desc bodyhtml beschreibung",)
_USUAL: dict[Part, dict[str, tuple[str, ...]]] = {
    "interactions": {
        "user": _USER,
        "item": _ITEM,
        "session": (
            "order/invoice/basket/session+id",
            f"order/invoice/basket/receipt/session/visit/bill+{_ID} order invoice basket receipt "
            "usersession amazonorderid incrementid bestellnummer rechnungsnummer numerocommande",
            f"transaction/cart/ticket+{_ID} transaction",
        ),
        "rating": (
            "user/my/book/star/review+rating ratings stars overall reviewscore bewertung",
            "score",
        ),
        "weight": (
            "quantityrefund",
            "/item/product/order/lineitem/lineitems/items+quantity/qty units "
            "quantity/qty+ordered/purchased/sold menge anzahl quantite cantidad aantal",
            "count plays playcount listencount clicks",
        ),
        "timestamp": (
            "order/invoice/purchase/transaction/event/sale/checkout/loan/review/rating+date/time/"
            "datetime/timestamp /order+createdat date datetime time ts tdat unixtime eventts "
            "orderedat purchasedat ratedat orderpurchasetimestamp unixreviewtime datecreated "
            "borrowdate borrowedat dateborrowed datum bestelldatum rechnungsdatum fecha",
            "created createddate dateadded paidat paiddate issuedate",
        ),
        "event": (
            "event/action/behavior/behaviour/interaction/activity/transaction+type/kind/name "
            "action behavior behaviour interaction",
            "type",
        ),
        "status": (
            "financial/payment/order+status",
            "status",
            "returned isreturn isreturned refunded",
        ),
        "id": ("eventid interactionid",),
    },
    "items": {
        "item": (*_ITEM[:2], "id", *_ITEM[2:]),
        "title": _TITLE,
        "description": _DESCRIPTION,
    },
    "users": {"user": (_USER[0], "id", *_USER[1:])},
    "graph": {
        "head": ("subject source headid",),
        "relation": ("predicate relationid",),
        "tail": ("object target tailid",),
    },
    "entities": {"entity": ("entityid uri id",), "name": ("label title",)},
}
# What exports and spreadsheets write for nothing.
NO_VALUE = ("na", "n/a", "#n/a", "nan", "null", "none", r"\n", "<na>", "nat", "-", "?")
_TOTAL = re.compile(r"(?i)((grand|sub)[ -]?)?(totals?|sum|summe|gesamt\w*|totale|totaal):?")
_FIGURE = re.compile(r"[-$€£¥(]*[\d\s.,]+[$€£¥%)]*")


def plain(heading: str) -> str:
    """`Customer ID`, `customer_id` and `CustomerID` are one name."""
    return re.sub(r"[^a-z0-9#]", "", unicodedata.normalize("NFKD", heading).casefold())


def words_in(heading: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", heading)}


@lru_cache
def usual_names(part: Part, role: str) -> list[frozenset[str]]:
    """From the surest names to the least sure."""
    return [frozenset(_spelled_out(line)) for line in _USUAL[part].get(role, ())]


def names_role(part: Part, role: str, heading: str) -> bool:
    name = plain(heading)
    return name == role or any(name in names for names in usual_names(part, role))


def keys_named(cells: Sequence[str], chosen: Mapping[str, str]) -> int:
    """How many of the roles that a table cannot go without are named in this row."""
    roles: tuple[tuple[Part, str], ...] = (
        *(("interactions", role) for role in ("user", "item", "session")),
        *(("graph", "head"), ("graph", "tail"), ("entities", "entity")),
    )
    given = {cell.casefold() for cell in cells}
    return sum(
        chosen.get(role, role).casefold() in given or any(names_role(part, role, c) for c in given)
        for part, role in roles
    )


def says_total(cells: Sequence[str | None]) -> bool:
    """Is this row a word such as "Total", and otherwise only figures?"""
    said = [cell.strip() for cell in cells if cell and cell.strip()]
    return bool(said and _TOTAL.fullmatch(said[0])) and all(map(_FIGURE.fullmatch, said[1:]))


def _spelled_out(line: str) -> Iterable[str]:
    for pattern in line.split():
        starts, _, ends = pattern.partition("+")
        yield from (start + end for start in starts.split("/") for end in ends.split("/"))
