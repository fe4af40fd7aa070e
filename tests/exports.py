"""One simulated shop's orders, under the columns that shop systems and public sets export.

A layout gives each file's columns and what fills them from an order line: a template such as
`{order}`, or a function. `first` fills a cell only on an order's first line.
"""

import csv
import random
from datetime import datetime, timedelta

_NAMES = ("Lamp", "Mug", "Rug", "Vase", "Clock", "Kettle", "Stool", "Towel", "Spade", "Hose")
PRODUCTS = [
    {
        "p": 100 + n,
        "sku": f"SK-{100 + n}",
        "title": f"{colour} {name}",
        "shelf": ("Home", "Kitchen", "Garden")[n % 3],
        "shelf_id": n % 3,
        "price": f"{4 + n * 1.25:.2f}",
    }
    for n, (colour, name) in enumerate((c, name) for c in ("Red", "Café") for name in _NAMES)
]
CUSTOMERS = [
    {
        "c": 500 + n,
        "email": f"person{n}@example.com",
        "person": f"Person {n}",
        "country": ("GB", "FR", "DE")[n % 3],
        "city": ("Leeds", "Lyon", "Bonn")[n % 3],
    }
    for n in range(15)
]


def _lines():
    dice = random.Random(0)
    for order in range(9000, 9090):
        shared = dice.choice(CUSTOMERS) | {
            "order": order,
            "at": datetime(2024, 1, 1, 9, 30) + timedelta(hours=13 * (order - 9000)),
            "undone": order % 15 == 0,
            "total": f"{dice.uniform(10, 90):.2f}",
            "pay": dice.choice(["card", "paypal", "cash"]),
        }
        for place, product in enumerate(dice.sample(PRODUCTS, dice.randint(1, 4))):
            own = {"place": place + 1, "line": order * 10 + place, "n": dice.randint(1, 3)}
            yield shared | product | own


LINES = list(_lines())
ORDERS = [line for line in LINES if line["place"] == 1]


def first(cell):
    return lambda line: _filled(cell, line) if line["place"] == 1 else ""


def status(kept, undone):
    return lambda line: undone if line["undone"] else kept


def _filled(cell, row):
    return cell(row) if callable(cell) else cell.format(**row)


def write_export(folder, layout):
    """The one file's path, or the folder of several."""
    folder.mkdir(exist_ok=True)
    for name, (rows, columns) in LAYOUTS[layout].items():
        with (folder / name).open("w", encoding="utf-8", newline="") as file:
            cells = ([_filled(cell, row) for cell in columns.values()] for row in rows)
            csv.writer(file).writerows([columns, *cells])
    return folder if len(LAYOUTS[layout]) > 1 else folder / name


_SHOPIFY = {
    "Name": "#{order}", "Email": "{email}", "Financial Status": first(status("paid", "voided")),
    "Paid at": first("{at} -0500"), "Fulfillment Status": first("fulfilled"),
    "Accepts Marketing": first("no"), "Currency": first("USD"), "Subtotal": first("{total}"),
    "Shipping": first("4.00"), "Total": first("{total}"), "Discount Code": "",
    "Created at": "{at} +0000", "Lineitem quantity": "{n}", "Lineitem name": "{title}",
    "Lineitem price": "{price}", "Lineitem compare at price": "", "Lineitem sku": "{sku}",
    "Lineitem requires shipping": "true", "Lineitem taxable": "true",
    "Lineitem fulfillment status": status("fulfilled", "pending"),
    "Billing Name": first("{person}"), "Billing Street": first("{c} High St"),
    "Billing Address1": first("{c} High St"), "Billing City": first("{city}"),
    "Billing Country": first("{country}"), "Billing Phone": first("555 0{c}"), "Notes": "",
    "Cancelled at": first(lambda line: f"{line['at']} +0000" if line["undone"] else ""),
    "Payment Method": first("{pay}"), "Refunded Amount": first("0.00"), "Vendor": "{shelf}",
    "Id": first("55{order}"), "Tags": "", "Source": first("web"), "Lineitem discount": "0.00",
}  # fmt: skip
_WOOCOMMERCE = {
    "Order Number": "{order}", "Order Status": status("Completed", "Refunded"),
    "Order Date": "{at:%Y-%m-%d %H:%M}", "Customer Note": "", "First Name (Billing)": "P{c}",
    "Address 1&2 (Billing)": "{c} High St", "City (Billing)": "{city}",
    "Country Code (Billing)": "{country}", "Email (Billing)": "{email}",
    "Phone (Billing)": "555 0{c}", "Payment Method Title": "{pay}",
    "Order Total Amount": "{total}", "SKU": "{sku}", "Item #": "{place}",
    "Item Name": "{title}", "Quantity (- Refund)": "{n}", "Item Cost": "{price}",
}  # fmt: skip
_MAGENTO = {
    "item_id": "{line}", "status": status("complete", "order_refunded"),
    "created_at": "{at:%m/%d/%Y %H:%M}", "sku": "{sku}", "name": "{title}", "price": "{price}",
    "qty_ordered": "{n}", "grand_total": "{total}", "increment_id": "1000{order}",
    "category_name_1": "{shelf}", "sales_commission_code": r"\N", "payment_method": "{pay}",
    "Year": "{at:%Y}", "Month": "{at:%m}", "Customer ID": "{c}",
}  # fmt: skip
_SUPERSTORE = {
    "Row ID": "{line}", "Order ID": "CA-{order}", "Order Date": "{at.month}/{at.day}/{at:%Y}",
    "Ship Date": "{at:%m/%d/%Y}", "Ship Mode": "{pay}", "Customer ID": "{c}",
    "Customer Name": "{person}", "Country": "{country}", "City": "{city}",
    "Product ID": "{sku}", "Category": "{shelf}", "Product Name": "{title}",
    "Sales": "{total}", "Quantity": "{n}", "Discount": "0.2", "Profit": "-{place}.5",
}  # fmt: skip
_BASKETS = {"order_id": "{order}", "product_id": "{p}", "add_to_cart_order": "{place}"}
_INSTACART = {
    "orders.csv": (
        ORDERS,
        {"order_id": "{order}", "user_id": "{c}", "eval_set": "prior", "order_number": "{n}"}
        | {"order_dow": "{at:%w}", "order_hour_of_day": "{at:%H}"},
    ),
    "order_products__prior.csv": (LINES[:150], _BASKETS | {"reordered": "0"}),
    "order_products__train.csv": (LINES[150:], _BASKETS | {"reordered": "1"}),
    "products.csv": (
        PRODUCTS,
        {"product_id": "{p}", "product_name": "{title}", "aisle_id": "{shelf_id}"},
    ),
    "aisles.csv": (PRODUCTS[:3], {"aisle_id": "{shelf_id}", "aisle": "{shelf}"}),
    "sample_submission.csv": (ORDERS[:9], {"order_id": "1{order}", "products": "100 101"}),
}
_OLIST = {
    "olist_customers_dataset.csv": (
        ORDERS,
        {"customer_id": "r{order}", "customer_unique_id": "{c}", "customer_city": "{city}"},
    ),
    "olist_orders_dataset.csv": (
        ORDERS,
        {"order_id": "{order}", "customer_id": "r{order}"}
        | {"order_status": status("delivered", "canceled"), "order_purchase_timestamp": "{at}"},
    ),
    "olist_order_items_dataset.csv": (
        LINES,
        {"order_id": "{order}", "order_item_id": "{place}", "product_id": "{sku}"}
        | {"seller_id": "s{shelf_id}", "shipping_limit_date": "{at}", "price": "{price}"},
    ),
    "olist_order_payments_dataset.csv": (
        LINES,
        {"order_id": "{order}", "payment_sequential": "{place}", "payment_type": "{pay}"},
    ),
    "olist_products_dataset.csv": (
        PRODUCTS,
        {"product_id": "{sku}", "product_category_name": "{shelf}", "product_weight_g": "{p}"},
    ),
    "olist_sellers_dataset.csv": (PRODUCTS[:3], {"seller_id": "s{shelf_id}", "seller_city": "Rio"}),
}
_RETAILROCKET = {
    "events.csv": (
        LINES,
        {
            "timestamp": lambda line: (line["at"] - datetime(1970, 1, 1)) // timedelta(0, 0, 1000),
            "visitorid": "{c}",
            "event": lambda line: ("view", "addtocart", "transaction")[line["n"] - 1],
            "itemid": "{p}",
            "transactionid": lambda line: line["order"] if line["n"] == 3 else "",
        },
    ),
    "item_properties_part1.csv": (
        PRODUCTS * 2,
        {"timestamp": "1435460400000", "itemid": "{p}", "property": "categoryid", "value": "7"},
    ),
    "category_tree.csv": (PRODUCTS[:3], {"categoryid": "{shelf_id}", "parentid": "9"}),
}
_GOODREADS = {
    "ratings.csv": (LINES, {"user_id": "{c}", "book_id": "{p}", "rating": lambda r: r["n"] + 2}),
    "to_read.csv": (ORDERS[:9], {"user_id": "{c}", "book_id": "{p}"}),
    "books.csv": (
        PRODUCTS,
        {"book_id": "{p}", "goodreads_book_id": "7{p}", "isbn": "0439{p}", "authors": "{shelf}"}
        | {"original_title": "{title}", "title": "{title}", "average_rating": "4.{p}"}
        | {"image_url": "https://images.example/{p}.jpg"},
    ),
}
_TILL = {
    "Bestellnummer": "{order}", "Datum": "{at:%d.%m.%Y %H:%M}", "Kundennummer": "{c}",
    "Land": "{country}", "Artikelnummer": "{sku}", "Bezeichnung": "{title}",
    "Menge": status(1, -1), "Einzelpreis": lambda line: line["price"].replace(".", ",") + " €",
}  # fmt: skip
LAYOUTS = {
    "shopify": {"orders_export_1.csv": (LINES, _SHOPIFY)},
    "woocommerce": {"orders-2024.csv": (LINES, _WOOCOMMERCE)},
    "magento": {"export.csv": (LINES, _MAGENTO)},
    "superstore": {"Sample - Superstore.csv": (LINES, _SUPERSTORE)},
    "german": {"Bestellungen.csv": (LINES, _TILL)},
    "instacart": _INSTACART,
    "olist": _OLIST,
    "retailrocket": _RETAILROCKET,
    "goodreads": _GOODREADS,
}
