"""Shops' exports, as the only source."""

import numpy as np
import pytest

import newcomer
from contents import events_of, rows_of
from exports import CUSTOMERS, LINES, PRODUCTS, write_export
from newcomer.core.dataset import GUEST
from newcomer.core.errors import InputError, NewcomerWarning
from newcomer.core.scale import LIKE, SEEN
from newcomer.data.reading import extend, read

pytestmark = pytest.mark.filterwarnings("ignore::newcomer.NewcomerWarning")

# The fields of the user and the item, whether orders can be undone, and who gets which columns.
EXPECTED = {
    "shopify": (
        *("email", "sku", True),
        {"title": "title", "Lineitem price": "price", "Vendor": "shelf"},
        {"Billing City": "city", "Billing Country": "country"},
    ),
    "woocommerce": (
        *("email", "sku", True),
        {"title": "title", "Item Cost": "price"},
        {"City (Billing)": "city", "Country Code (Billing)": "country"},
    ),
    "magento": (
        *("c", "sku", True),
        {"title": "title", "price": "price", "category_name_1": "shelf"},
        {},
    ),
    "superstore": (
        *("c", "sku", False),
        {"title": "title", "Category": "shelf"},
        {"Country": "country", "City": "city"},
    ),
    "german": ("c", "sku", True, {"title": "title", "Einzelpreis": "price"}, {"Land": "country"}),
    "instacart": (
        *("c", "p", False),
        {"title": "title", "aisle_id": "shelf_id", "aisle": "shelf"},
        {},
    ),
    "retailrocket": ("c", "p", False, {}, {}),
}
ORDERS = """InvoiceNo,StockCode,Description,Quantity,UnitPrice,CustomerID,Country
1,A,MUG,2,1.5,7.0,France
1,POST,POSTAGE,1,18,7.0,France
2,A,MUG,1,1.5,,Spain
2,B,RUG,1,9,,Spain
3,B,RUG,1,9,8.0,Italy
C4,B,damaged,-1,9,8.0,Italy
C5,A,MUG,-1,1.25,9.0,Peru
"""


def likes_in(dataset):
    likes = dataset.profiles.likes
    return {
        *zip(dataset.users.take(likes.people), dataset.catalog.items.take(likes.items), strict=True)
    }


def likes_of(user, item, can_be_undone):
    latest = {(str(line[user]), str(line[item])): line["undone"] for line in LINES}
    return {pair for pair, undone in latest.items() if not (undone and can_be_undone)}


def described(ids, table):
    """Without the columns that are the same for all."""
    varied = {name for name, column in table.columns.items() if len(column.cells) > 1}
    return {key: {n: row[n] for n in varied} for key, row in rows_of(ids, table).items()}


@pytest.mark.parametrize("layout", EXPECTED)
def test_an_export_is_read_with_no_flag(tmp_path, layout):
    user, item, can_be_undone, of_items, of_users = EXPECTED[layout]
    shop = read(write_export(tmp_path, layout))
    assert likes_in(shop) == likes_of(user, item, can_be_undone)
    for found, rows, key, columns in (
        (described(shop.catalog.items, shop.catalog.attributes), PRODUCTS, item, of_items),
        (described(shop.users, shop.profiles.attributes), CUSTOMERS, user, of_users),
    ):
        assert found == {str(r[key]): {n: str(r[f]) for n, f in columns.items()} for r in rows}


def test_where_each_order_has_a_customer_s_record_the_person_is_pointed_out(tmp_path):
    source = write_export(tmp_path, "olist")
    with pytest.warns(NewcomerWarning, match="--column user=customer_unique_id"):
        assert len(read(source).users) == 90
    shop = read(source, columns={"user": "customer_unique_id"})
    assert likes_in(shop) == likes_of("c", "sku", True)
    assert list(shop.profiles.attributes.columns) == ["customer_city"]


def test_a_wish_list_beside_the_ratings_is_not_guessed_at(tmp_path):
    source = write_export(tmp_path, "goodreads")
    with pytest.raises(InputError, match=r"several unlike tables.*to_read\.csv"):
        read(source)
    shop = read([source / "ratings.csv", source / "books.csv"])
    assert len(shop.profiles.items) == len(LINES)
    assert shop.catalog.title(shop.catalog.items.find(["101"])[0]) == "Red Mug"


def test_guests_are_baskets_returns_no_likes_and_fees_can_be_dropped(folder):
    shop = read(folder(orders=ORDERS), drop_items=["POST"])
    assert events_of(shop, "opinions") == {
        "7": [("A", LIKE)],
        "8": [("B", LIKE), ("B", SEEN)],
        "9": [("A", SEEN)],
        f"{GUEST}2": [("A", LIKE), ("B", LIKE)],
    }
    assert rows_of(shop.catalog.items, shop.catalog.attributes) == {
        "A": {"title": "MUG", "UnitPrice": "1.5"},
        "B": {"title": "RUG", "UnitPrice": "9"},
    }
    assert shop.profiles.attributes.row(1) == {"Country": "Italy"}


def test_a_mistyped_item_to_drop_gets_a_warning(folder):
    with pytest.warns(NewcomerWarning, match="--drop-item names 'PSOT'"):
        read(folder(orders=ORDERS), drop_items=["PSOT"])


def test_a_later_export_describes_only_what_is_new(folder):
    later = ORDERS.splitlines()[0] + "\n6,A,,1,0.5,7,France\n6,C,VASE,1,4,7,France\n"
    shop, *_ = extend(read(folder(orders=ORDERS)), folder(orders=later))
    items = rows_of(shop.catalog.items, shop.catalog.attributes)
    assert items["A"] == {"title": "MUG", "UnitPrice": "1.5"}
    assert items["C"] == {"title": "VASE", "UnitPrice": "4"}
    assert events_of(shop)["7"] == ["A", "POST", "A", "C"]


def test_kinds_of_event_take_weights(folder):
    source = folder(log="user_id,sku,event_type\na,x,view\na,y,Purchase\na,z,remove_from_cart\n")
    shop = read(source, event_weights={"view": 0.2, "purchase": 5})
    expected = [("x", LIKE, pytest.approx(0.2)), ("y", LIKE, 5), ("z", SEEN, 0)]
    assert events_of(shop, "opinions", "weights") == {"a": expected}
    with pytest.warns(NewcomerWarning, match="Did you mean 'view'"):
        read(source, event_weights={"veiw": 1})


@pytest.mark.parametrize(
    ("header", "role", "column", "events"),
    [
        ("user_id,product_id,SKU", "item", "SKU", {"1": ["3"]}),
        ("user_id,customer_id,SKU", "user", "customer_id", {"2": ["3"]}),
    ],
)
def test_a_user_or_item_with_two_columns_is_asked_for(folder, header, role, column, events):
    source = folder(log=f"{header}\n1,2,3\n")
    with pytest.raises(InputError, match=f"the {role} may be in.*--column {role}={column}"):
        read(source)
    assert events_of(read(source, columns={role: column})) == events


def test_an_optional_role_with_two_columns_is_left_out(folder):
    source = folder(log="user_id,sku,order_date,invoice_date\na,x,2024-01-01,2024-01-02\n")
    with pytest.warns(NewcomerWarning, match="the timestamp may be in"):
        assert events_of(read(source), "times") == {"a": [("x", None)]}
    chosen = read(source, columns={"timestamp": "ORDER_DATE"})
    assert events_of(chosen, "times") == {"a": [("x", 1704067200)]}


def test_skipped_rows_are_counted_and_the_first_named(folder):
    source = folder(log="user_id,sku\na,x\n" + "a,\n" * 5)
    with pytest.warns(NewcomerWarning, match=r"lines 3, 4, 5 and 2 more \(5 in all\): skipped"):
        assert events_of(read(source)) == {"a": ["x"]}


def test_the_library_adds_an_export_with_the_keywords_of_fit(folder):
    shop = newcomer.fit(folder(interactions="user,item\nz,A\n"), model="popular")
    grown = shop.add(folder(orders=ORDERS), drop_items=["POST"])
    assert list(grown.dataset.catalog.items) == ["A", "B"]
    with pytest.raises(InputError, match="keeps its scale"):
        shop.add(folder(orders=ORDERS), scale=(1, 5))


def test_online_retail_has_its_published_counts(real_data):
    shop = read(real_data / "online-retail" / "online-retail.csv.xz")
    customers = [user for user in shop.users if not user.startswith(GUEST)]
    assert (len(shop.profiles.items), len(customers), len(shop.catalog)) == (541_909, 4_372, 4_070)
    assert list(shop.catalog.attributes.columns) == ["title", "UnitPrice"]
    assert list(shop.profiles.attributes.columns) == ["Country"]
    catalog = shop.catalog
    listed = {catalog.items[n]: catalog.title(n) for n in np.flatnonzero(~catalog.hidden)}
    assert not {"POST", "DOT", "C2", "M", "D", "AMAZONFEE", "BANK CHARGES", "23444"} & listed.keys()
    assert {"85168B", "23099", "22045"} <= listed.keys(), "a carriage clock, lantern and gift wrap"
    assert len(listed) > 3_900
    assert all(title.lower() != title for title in listed.values()), "the warehouse writes small"


def test_capitals_and_a_decimal_comma_in_ids_change_nothing(tmp_path):
    lines = ["CUSTOMERID;STOCKCODE;UNITPRICE", "17,0;s1;2,5", "18,0;s2;4,25"]
    (export := tmp_path / "orders.csv").write_text("\n".join(lines))
    dataset = read([export])
    assert dataset.users.names == ("17", "18")
    assert list(dataset.catalog.attributes.columns) == ["UNITPRICE"]
