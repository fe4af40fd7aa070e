"""Small exports as shops, analytics and diaries write them, each saved in several ways."""

import csv
import io
import json
import random
from datetime import UTC, datetime

import openpyxl
import pandas as pd
import pytest

import newcomer
from command import rows_in, run
from contents import events_of, rows_of
from newcomer.core.dataset import GUEST
from newcomer.core.errors import InputError, NewcomerWarning
from newcomer.core.scale import DISLIKE, LIKE
from newcomer.data.personal import personal_columns
from newcomer.data.reading import extend, read
from shop import write_shop

pytestmark = pytest.mark.filterwarnings("ignore::newcomer.NewcomerWarning")

WAYS = {
    "plain": ("utf-8", {"lineterminator": "\n"}),
    "excel": ("utf-8-sig", {"quoting": csv.QUOTE_ALL}),
    "european": ("cp1252", {"delimiter": ";"}),
    "unicode": ("utf-16", {"delimiter": "\t"}),
    "workbook": None,
}


@pytest.fixture(params=WAYS)
def saved(request, folder):
    """Saves tables, whose rows are parted by " / ", in one of the `WAYS`."""

    def content(text):
        rows = list(csv.reader(text.split(" / ")))
        if request.param == "workbook":
            book, file = openpyxl.Workbook(), io.BytesIO()
            for row in rows:
                book.active.append(row)
            book.save(file)
            return file.getvalue()
        (encoding, dialect), file = WAYS[request.param], io.StringIO()
        csv.writer(file, **dialect).writerows(rows)
        return file.getvalue().encode(encoding)

    ending = ".xlsx" if request.param == "workbook" else ".csv"
    return lambda **tables: folder({name + ending: content(text) for name, text in tables.items()})


@pytest.fixture
def plain(folder):
    return lambda **tables: folder(**{k: text.replace(" / ", "\n") for k, text in tables.items()})


def converted(source, *flags):
    """What `convert` wrote as a data set and as text, and what it said."""
    out = source.with_name(f"{source.name}-out")
    said = run("convert", source, "--out", out, *flags).err
    return read(out), "".join(path.read_text("utf-8") for path in out.iterdir()), said


def likes_in(dataset):
    likes = dataset.profiles.likes
    users, items = dataset.users.take(likes.people), dataset.catalog.items.take(likes.items)
    return sorted(f"{user.replace(GUEST, 'guest ')}:{item}" for user, item in zip(users, items))  # noqa: B905


def items_in(dataset):
    return rows_of(dataset.catalog.items, dataset.catalog.attributes)


def hidden_in(dataset):
    return dataset.catalog.items.take(dataset.catalog.hidden.nonzero()[0])


def test_statuses(saved):
    statuses = ["complete", "closed", "Cancelled by customer", "Cancelado", "Rejected", "Zork"]
    rows = "".join(f" / u,i{n},{status}" for n, status in enumerate(statuses))
    source = saved(orders=f"customer_id,sku,order_status{rows}")
    shop, _, said = converted(source)
    assert likes_in(shop) == ["u:i0", "u:i5"]
    assert "'closed' (1): no like" in said
    assert "not known, and count as likes: 'Zork'" in said
    assert "order_status Zork 1 a like (not known)" in " ".join(run("check", source).out.split())
    assert likes_in(read(source, event_weights={"zork": 0, "closed": 1})) == ["u:i0", "u:i1"]


@pytest.mark.parametrize(
    ("table", "liked"),
    [
        ("customer_id,sku,status / u,A,Returned / u,B,wc-on-hold / u,C,expired", "B"),
        ("customer_id,sku,order_status,payment_status / u,A,open,failed / u,B,open,paid", "B"),
        ("user,item,event" + " / u,A,return" * 20 + " / u,B,buy", "B"),
        ("customer_id,sku,qty,qty_refunded / u,A,1E+00,1 / u,B,2E+00,1", "B"),
        ("customer_id,sku,state / u,A,canceled / u,B,complete", "B"),
        ("customer_id,sku,state / u,A,Ohio / u,B,New York / u,C,Utah / u,D,Iowa", "ABCD"),
        ("customer_id,sku,qty_ordered,qty_refunded / u,A,2,2.0000 / u,B,2,1 / u,C,1,0.0000", "BC"),
        ("customer_id,sku,qty_canceled,qty_refunded / u,A,1,0 / u,B,0,0 / u,C,,1", "B"),
        ("customer_id,sku,is_refunded / u,A,TRUE / u,B,FALSE / u,C,", "BC"),
        ("customer_id,sku,canceled_at / u,A,2024-05-01 / u,B,NULL / u,C,0000-00-00", "BC"),
        ("order_id,customer_id,sku,returned_at / 1,u,A,2024-05-01 / 1,u,B,", "B"),
        ("order_id,customer_id,sku,Cancelled at / 1,u,A,2024-05-01 / 1,,B, / 2,u,C,", "C"),
        ("patron_id,isbn,status,Return Date / u,A,returned,2024-05-01 / u,B,on loan,", "AB"),
        ("Kundennummer,Artikelnummer,Bestellstatus / u,A,Storniert / u,B,Versendet", "B"),
        ("ID client,Référence produit,État de la commande / u,A,Annulée / u,B,Livrée", "B"),
        ("用户ID,商品编号,订单状态 / u,A,已取消 / u,B,交易成功", "B"),
    ],
)
def test_what_was_undone_is_no_like(plain, table, liked):
    assert likes_in(read(plain(orders=table))) == [f"u:{item}" for item in liked]


def test_cancelled_and_still_paid(saved):
    shop, written, said = converted(
        saved(
            orders="Name,Email,Financial Status,Cancelled at,Lineitem sku,Notes / "
            "#1,a@example.com,paid,,A, / #2,b@example.com,paid,2025-01-03,B,Door code 4711"
        )
    )
    assert likes_in(shop) == ["a@example.com:A"]
    assert "4711" not in written
    assert "personal details: 'Notes'" in said
    assert items_in(shop) == {"A": {}, "B": {}}


def test_kinds_of_event(saved):
    rows = "u1,A,like / u1,B,dislike / u2,A,like / u2,A,unlike / u3,A,impression"
    source = saved(log=f"user,item,event / {rows}")
    expected = {"u1": [("A", LIKE), ("B", DISLIKE)], "u2": [], "u3": []}
    assert events_of(converted(source)[0], "opinions") == expected
    shop = newcomer.fit(source, model="popular")
    assert [shop.recommend(user=user)[0].item for user in ("u2", "u3")] == ["A", "A"]


CUSTOMERS = (
    "CustomerID,ContactName,Address,Country,Phone / "
    "ALF,Eva Berg,Lange Str. 5,Germany,030-5550100 / ANA,Ana Soto,Avda. Sur 22,Mexico,(5) 555-0101"
)


def test_a_table_of_customers(saved):
    tables = {
        "orders": "OrderID,CustomerID,ShipName / 1,ALF,Eva Berg / 2,ANA,Ana Soto",
        "order-details": "OrderID,ProductID,Quantity / 1,11,2 / 1,42,1 / 2,11,5",
    }
    shop, written, said = converted(saved(customers=CUSTOMERS, **tables))
    assert likes_in(shop) == ["ALF:11", "ALF:42", "ANA:11"]
    assert rows_of(shop.users, shop.profiles.attributes) == {
        "ALF": {"Country": "Germany"},
        "ANA": {"Country": "Mexico"},
    }
    assert "Soto" not in written
    assert all(repr(name) in said for name in ("ContactName", "Address", "Phone"))


def test_personal_details_come_in_by_no_route(plain):
    log, frame = "user,item / ALF,A", pd.read_csv(io.StringIO(CUSTOMERS.replace(" / ", "\n")))
    shop = read(plain(interactions=log))
    for dataset in (
        read(plain(interactions=log, users=CUSTOMERS)),
        read(plain(interactions=log, customers_export=CUSTOMERS)),
        extend(shop, plain(users=CUSTOMERS))[0],
        extend(shop, newcomer.from_frames(users=frame))[0],
    ):
        assert list(dataset.profiles.attributes.columns) == ["Country"]


@pytest.mark.parametrize(
    ("heading", "cells", "is_personal"),
    [
        ("x", ["a@example.com", ""], True),
        ("x", ["+44 20 7946 0958"], True),
        ("x", ["06.12.34.56.78"], True),
        ("x", ["12 High Street"], True),
        ("x", ["Maria Berg"], True),
        ("x", ["#1001", "#1002"], True),
        ("x", [f"Acha kifurushi mlangoni namba {n}" for n in range(4)], True),
        ("x", [f"Ovbiagele-{n}" for n in range(30)], True),
        ("Teléfono", ["5550100"], True),
        ("備考", ["置き配"], True),
        ("Accepts Email Marketing", ["yes", "no"], False),
        ("city", ["Santa Maria", "San Jose"], False),
        ("spent", [f"{n * 1234.5:.2f}" for n in range(30)], False),
        ("share", [f"0.{n}345678" for n in range(30)], False),
        ("joined", [f"2024-01-{n:02} 10:00:00" for n in range(1, 30)], False),
        ("zip", [f"T{n}H1N" for n in range(30)], False),
    ],
)
def test_a_column_is_judged_by_its_heading_and_its_cells(heading, cells, is_personal):
    assert bool(personal_columns({heading: cells})) == is_personal


def test_rows_of_variants(saved):
    source = saved(
        interactions="user,item / u,mug",
        products="Handle,Title,Body (HTML),Vendor,Option1 Value / "
        "mug,Clay mug,<p>A mug.</p>,Acme,Red / mug,,,,Blue",
        returns="user,item / u,mug",
    )
    shop, _, said = converted(source)
    mug = {"title": "Clay mug", "description": "A mug.", "Vendor": "Acme"}
    assert items_in(shop) == {"mug": mug | {"Option1 Value": "Red|Blue"}}
    assert "returns." in said
    assert "is not read" in said


PRODUCTS = (
    "Handle,Title,Tags,Option1 Value,Variant SKU,Image Src / "
    'mug,Clay mug,"clay, gift",Red,M-R,1.jpg / mug,,,Blue,M-B, / mug,,,,,2.jpg / rug,Rug,,,,3.jpg'
)


@pytest.mark.parametrize(
    ("bought", "titles"),
    [
        (["M-B", "Rug"], {"M-R": "Clay mug", "M-B": "Clay mug", "Rug": "Rug"}),
        (["mug"], {"mug": "Clay mug", "rug": "Rug"}),
        (["Clay mug"], {"Clay mug": "Clay mug", "Rug": "Rug"}),
    ],
)
def test_products_get_the_ids_that_the_orders_use(plain, bought, titles):
    log = "user,item" + "".join(f" / u,{item}" for item in bought)
    items = items_in(read(plain(interactions=log, products_export_1=PRODUCTS)))
    assert {item: row["title"] for item, row in items.items()} == titles
    assert items[bought[0]]["Tags"] == "clay|gift"


MUG, RUG = (
    "name:Mug|product_id:11|sku:M|quantity:2|total:9",
    "name:Rug|product_id:12|sku:R|quantity:1",
)


@pytest.mark.parametrize(
    "table",
    [
        f"id,status,customer_id,line_item_1,line_item_2 / 7,completed,0,{MUG},{RUG} / "
        f"8,completed,0,{RUG}, / 9,completed,1,{MUG}, / 10,wc-failed,1,{RUG},",
        f"order_id,customer_id,line_items / 7,0,id:1|{MUG};id:2|{RUG} / 8,0,{RUG} / 9,1,{MUG}",
        "order_id,customer_id,Product Item 1 Name,Product Item 1 SKU,Product Item 2 Name,"
        "Product Item 2 SKU / 7,0,Mug,M,Rug,R / 8,0,Rug,R,, / 9,1,Mug,M,,",
        "id,customer_id,sku,name / 7,0,M,Mug / 7,0,R,Rug / 8,0,R,Rug / 9,1,M,Mug",
    ],
    ids=["numbered", "packed", "spread", "lines"],
)
def test_woocommerce(saved, table):
    shop = converted(saved(orders=table))[0]
    assert likes_in(shop) == ["1:M", "guest 7:M", "guest 7:R", "guest 8:R"]
    assert items_in(shop) == {"M": {"title": "Mug"}, "R": {"title": "Rug"}}


def test_users_who_are_counted_from_zero_are_no_guests(plain):
    shop = read(plain(orders="order_id,customer_id,sku / 7,0,A / 8,1,A / 9,1,B"))
    assert list(shop.users) == ["0", "1"]


def test_spanish(saved):
    source = saved(
        ventas="Número de orden,Email,Fecha,Estado de la orden,Nombre del producto,"
        "Cantidad del producto,SKU / 101,a@example.com,20/12/2025,Abierta,Taza,3,T1 / "
        "102,b@example.com,21/12/2025,Cancelada,Taza,1,T1 / 103,,22/12/2025,Abierta,Té,2,T2"
    )
    shop = converted(source)[0]
    assert likes_in(shop) == ["a@example.com:T1", "guest 103:T2"]
    assert items_in(shop) == {"T1": {"title": "Taza"}, "T2": {"title": "Té"}}
    day = datetime(2025, 12, 20, tzinfo=UTC).timestamp()
    assert events_of(shop, "weights", "times")["a@example.com"] == [("T1", 3, day)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_analytics(folder, encoding):
    def event(second, name, user, browser, *items):
        return {
            "event_date": "20231114",
            "event_timestamp": str((1_700_000_000 + second) * 10**6),
            "event_name": name,
            "event_params": [{"key": key, "value": {"int_value": 1}} for key in "abc"],
            "user_id": user,
            "user_pseudo_id": browser,
            "items": [{"item_id": item, "item_name": f"Name of {item}"} for item in items],
        }

    events = [
        event(0, "page_view", None, "1.10"),
        event(1, "view_item_list", None, "1.10", "A", "B", "C"),
        event(2, "view_item", None, "1.10", "A"),
        event(3, "purchase", "ann", "2.20", "B", "C"),
    ]
    text = "\r\n".join(map(json.dumps, events)).encode(encoding)
    shop = converted(folder({"events.json": text}))[0]
    assert events_of(shop, "times") == {
        "1.10": [("A", 1_700_000_002)],
        "ann": [("B", 1_700_000_003), ("C", 1_700_000_003)],
    }
    assert items_in(shop) == {item: {"title": f"Name of {item}"} for item in "ABC"}


def test_mixed_units(saved):
    source = saved(log="user,item,rating,timestamp / v,s1,5,1700000000000 / v,s1,1,1700000500")
    shop = converted(source)[0]
    expected = [("s1", LIKE, 1_700_000_000), ("s1", DISLIKE, 1_700_000_500)]
    assert events_of(shop, "opinions", "times") == {"v": expected}
    assert likes_in(shop) == []


NEW_YEAR = datetime(2024, 1, 1, tzinfo=UTC).timestamp()


def test_excel_s_dates(saved):
    shop = converted(saved(orders="Customer ID,SKU,Order Date / u,A,45292 / u,B,45292.5"))[0]
    assert shop.profiles.times.tolist() == [NEW_YEAR, NEW_YEAR + 12 * 3600]


@pytest.mark.parametrize(
    ("heading", "cells", "times"),
    [
        ("date", ["45292", "2024-01-02"], [NEW_YEAR, NEW_YEAR + 86_400]),
        ("timestamp", ["2024-01-01", "1704067201000000"], [NEW_YEAR, NEW_YEAR + 1]),
        ("timestamp", ['"45292,25"'], [NEW_YEAR + 6 * 3600]),
        ("date", ['"45,292.5"'], [NEW_YEAR + 12 * 3600]),
        ("date", ["20240101", "20240102"], [NEW_YEAR, NEW_YEAR + 86_400]),
        ("timestamp", ["45292", "45293"], [45292, 45293]),
        ("date", ["1", "45293"], [1, 45293]),
    ],
)
def test_other_ways_to_count_time(plain, heading, cells, times):
    source = plain(log=f"user,item,{heading}" + "".join(f" / u,A,{cell}" for cell in cells))
    assert read(source).profiles.times.tolist() == times


def test_one_person_s_diary(saved, tmp_path):
    model = tmp_path / "model"
    newcomer.fit(write_shop(tmp_path / "shop"), model="knn", text_model=None).save(model)
    (diary,) = saved(
        diary="Date,Name,Year,Rating / 2021-06-13,Space story 2,1973,4.5 / 2021-06-14,Alien,1979,5"
    ).iterdir()
    said = run("recommend", model, "--histories", diary, "-k", 5, "--out", tmp_path / "out.csv").err
    _, *rows = rows_in(tmp_path / "out.csv")
    assert sorted(row[1] for row in rows) == ["s1", "s3", "s4", "s5", "s6"]
    assert len({row[0] for row in rows}) == 1
    assert "match no item: 'Alien'" in said
    assert likes_in(read([tmp_path / "shop", diary]))[-1] == f"{diary.name}:s2"
    assert "Users         1" in run("check", diary).out


def test_titles_are_matched_loosely_and_by_year(plain):
    films = 'item,title / 1,"Matrix, The (1999)" / 2,Dune (1984) / 3,Dune (2021) / 4,Heat (1995)'
    shop = read(plain(interactions="user,item", items=films))
    entries = ["THE MATRIX,1999", "Dune,2021", "Dune,", "Heat,1972"]
    diary = plain(diary="Title,Year,Date" + "".join(f" / {e},2024-01-01" for e in entries))
    with pytest.warns(NewcomerWarning, match="match several items: 'Dune'"):
        assert events_of(extend(shop, diary)[0]) == {"diary.csv": ["1", "3"]}


def test_a_log_whose_user_has_an_unknown_name_is_no_diary(plain):
    with pytest.raises(InputError, match="--column user=NAME"):
        read(plain(log="wer,title,date / a,Dune,2024-01-01 / b,Dune,2024-01-02"))


def orders_with(*extras):
    """Forty orders of a few products, and each extra line in the share of them that it names."""
    rng, rows = random.Random(0), ["order_id,customer_id,sku,name"]
    for order in range(40):
        lines = [f"p{n},Product {n}" for n in rng.sample(range(12), rng.randint(1, 4))]
        for line, share, is_last in extras:
            if rng.random() < share:
                lines.insert(len(lines) if is_last else rng.randint(0, len(lines)), line)
        rows += [f"{order},u{order % 15},{line}" for line in lines]
    return " / ".join(rows)


def test_a_fee_has_both_the_name_and_the_way_that_it_is_bought(plain):
    orders = orders_with(
        ("FILM,Overnight Delivery", 0.15, False),
        ("CLOCK,Carriage clock", 0.9, False),
        ("COD,Gastos de envío", 0.8, False),
        ("SHIP,Next day shipping", 0.3, True),
    )
    shop, _, said = converted(plain(orders=orders))
    assert sorted(hidden_in(shop)) == ["COD", "SHIP"]
    assert "postage or fees: COD (Gastos de envío), SHIP (Next day shipping)" in said
    shown = read(plain(orders=orders, items="item,hidden / SHIP,false"))
    assert hidden_in(shown) == ["COD"]
    assert items_in(shown)["SHIP"] == {"title": "Next day shipping"}
    assert hidden_in(extend(shown, plain(orders=orders_with(("SHIP,Shipping", 1, True))))[0]) == [
        "COD"
    ]


@pytest.mark.parametrize(("title", "hidden"), [("Gift wrap", ["W"]), ("Lily gift wrap", [])])
def test_gift_wrap_with_a_pattern_is_a_product(plain, title, hidden):
    assert hidden_in(read(plain(orders=orders_with((f"W,{title}", 0.5, True))))) == hidden


def test_the_warehouse_s_remarks_are_no_titles(plain):
    source = plain(
        orders="InvoiceNo,StockCode,Description,Quantity,UnitPrice,CustomerID / 1,A,MUG,1,2.5,7 / "
        "1,a,RUG,1,9,7 / 1,B,VASE,1,4,7 / 2,B,VASE,1,4,8 / 2,a,RUG,1,9,8 / "
        "3,A,wet damaged,3,0, / 4,A,wet damaged,2,0.0, / 5,X,,4,0,"
    )
    shop = read(source)
    assert [shop.catalog.title(item) for item in range(4)] == ["MUG", "RUG", "VASE", ""]
    assert hidden_in(shop) == ["X"]
    assert not [like for like in likes_in(shop) if like.startswith("guest")]
    assert "only in letter case, such as 'A' and 'a'" in run("check", source).out


def test_a_model_remembers_the_flags_of_its_fit(plain, tmp_path):
    header = "wer^was^art^date / "
    first = plain(
        log=f"{header}ann^A^zork^01/02/2024 / ann^P^buy^01/02/2024 / bot77^A^buy^01/02/2024"
    )
    flags = ["--column=user=wer", "--column=item=was", "--column=event=art", "--separator=^"]
    flags += ["--event-weight=zork=0", "--drop-item=P", "--drop-user=bot77", "--dates=day-first"]
    run("fit", first, *flags, "--model=popular", "--out", model := tmp_path / "model")
    assert b"bot77" not in model.read_bytes()

    shop = newcomer.load(model)
    later = plain(
        log=f"{header}bo^A^zork^03/02/2024 / bo^P^buy^03/02/2024 / bot77^B^buy^03/02/2024"
    )
    day = datetime(2024, 2, 3, tzinfo=UTC).timestamp()
    grown = shop.add(later).dataset
    assert events_of(grown, "weights", "times")["bo"] == [("A", 0, day)]
    assert list(grown.users) == ["ann", "bo"]
    assert likes_in(shop.add(later, event_weights={"Zork": 2}).dataset) == ["bo:A"]
    assert likes_in(shop.add(plain(interactions="user,item / cy,A")).dataset) == ["cy:A"]
