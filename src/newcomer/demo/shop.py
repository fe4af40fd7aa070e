"""A simulated hobby shop. Its products and its shoppers are made up."""

import numpy as np
import polars as pl

from newcomer.core.arrays import Floats
from newcomer.data.frames import from_frames
from newcomer.data.sources import Source

# Each product's title, and its price.
_PRODUCTS = {
    ("Kitchen", "coffee"): """
        Stovetop espresso pot @29; Burr coffee grinder @59; Ethiopian coffee beans @12;
        Milk frother @15; French press @24; Pour-over coffee dripper @18; Gooseneck kettle @45;
        Paper coffee filters @5; Espresso cups, set of four @22; Cold brew jug @27;
        Decaf coffee beans @11; Espresso tamper @14""",
    ("Kitchen", "baking"): """
        Loaf tin @11; Sourdough starter @8; Strong bread flour @4; Proving basket @16;
        Rolling pin @13; Dough scraper @6; Springform cake tin @17; Muffin tray @10;
        Piping bag and nozzles @12; Cooling rack @9; Pizza stone @32; Biscuit cutters @7""",
    ("Outdoors", "camping"): """
        Two-person tent @139; Down sleeping bag @119; Camping stove @42; Head torch @25;
        Inflatable sleeping mat @55; Folding camp chair @35; Water filter bottle @38;
        Tent pegs @8; Enamel camping mug @9; Hammock @45; Fire steel @12; Rain tarp @39""",
    ("Outdoors", "cycling"): """
        Bike helmet @49; Bike lights, front and rear @34; Puncture repair kit @6;
        Track pump @36; D-lock @42; Waterproof panniers @85; Padded cycling shorts @45;
        Chain oil @7; Bike bell @9; Gel saddle @28; Mudguards @31; Cycling gloves @22""",
    ("Garden", "vegetables"): """
        Tomato seeds @3; Hand trowel @11; Raised bed kit @65; Seed trays @7;
        Peat-free compost @9; Watering can @19; Bamboo canes @8; Seed potatoes @6;
        Garden hoe @24; Compost bin @48; Bird netting @10; Chilli seeds @3""",
    ("Garden", "houseplants"): """
        Monstera in a pot @35; Plant mister @12; Terracotta pots @16; Snake plant @22;
        Houseplant feed @7; Macrame plant hanger @14; Grow light @39; Cactus trio @15;
        Moisture meter @11; Orchid bark @6; Moss pole @13; Glass terrarium @44""",
    ("Crafts", "painting"): """
        Watercolour set @32; Sable brushes @26; Sketchbook @12; Acrylic paints @24;
        Stretched canvas @10; Table easel @38; Mixing palette @7; Charcoal sticks @6;
        Watercolour paper @15; Palette knives @13; Gouache tubes @28; Masking fluid @8""",
    ("Crafts", "knitting"): """
        Merino yarn @12; Bamboo knitting needles @9; Crochet hooks @14; Stitch markers @5;
        Sock yarn @10; Circular needles @11; Jumper pattern book @18; Yarn bowl @26;
        Row counter @4; Darning needles @4; Chunky wool @9; Blocking mats @21""",
}
_SHOPPERS = 600
# How much likelier than any other product one from a shopper's first and second hobby is.
_HOBBY_ODDS = (60, 10)
# For each value of an attribute, the hobbies that it makes `_ATTRIBUTE_ODDS` times as likely.
_ATTRIBUTES = {
    "home": {
        "city flat": ("coffee", "cycling", "houseplants"),
        "town house": ("baking", "painting"),
        "country cottage": ("vegetables", "camping", "knitting"),
    },
    "age": {
        "18 to 34": ("coffee", "camping", "houseplants"),
        "35 to 59": ("baking", "cycling"),
        "60 and over": ("vegetables", "knitting", "painting"),
    },
}
_ATTRIBUTE_ODDS = 4.0

# The visit that the demo shows: three clicks, and the product that arrives afterwards.
CLICKS = ("coffee-1", "camping-3", "camping-1")
ARRIVAL = "camping-13"
_ARRIVAL_ROW = (ARRIVAL, "Camping coffee percolator", "Outdoors", "camping", "28")
_HEADER = ["item", "title", "department", "hobby", "price"]
_NEW_ROWS = [
    ("baking-13", "Cast iron bread pot", "Kitchen", "baking", "54"),
    ("cycling-13", "Handlebar bag", "Outdoors", "cycling", "33"),
    ("vegetables-13", "Windowsill herb kit", "Garden", "vegetables", "14"),
    ("houseplants-13", "Self-watering pot", "Garden", "houseplants", "21"),
    ("painting-13", "Travel paint tin", "Crafts", "painting", "17"),
    ("knitting-13", "Yarn winder", "Crafts", "knitting", "29"),
]


def simulated_shop() -> Source:
    """Each shopper has two hobbies, and the products listed first for a hobby sell best."""
    by_hobby = [
        [each.strip().split(" @") for each in text.split(";")] for text in _PRODUCTS.values()
    ]
    products = [
        (f"{hobby}-{number}", title, department, hobby, price)
        for (department, hobby), titles in zip(_PRODUCTS, by_hobby, strict=True)
        for number, (title, price) in enumerate(titles, 1)
    ]
    hobby_of = np.repeat(np.arange(len(by_hobby)), list(map(len, by_hobby)))
    popularity = np.concatenate([np.arange(1, len(titles) + 1) ** -0.7 for titles in by_hobby])

    rng, clicks, shoppers = np.random.default_rng(0), [], []
    for shopper in range(_SHOPPERS):
        attributes = {name: str(rng.choice([*values])) for name, values in _ATTRIBUTES.items()}
        shoppers.append({"user": f"shopper-{shopper}", **attributes})
        interest = np.ones(len(by_hobby))
        probabilities = _hobby_probabilities(attributes)
        interest[rng.choice(len(by_hobby), 2, replace=False, p=probabilities)] = _HOBBY_ODDS
        odds = popularity * interest[hobby_of]
        chosen = rng.choice(len(products), rng.integers(4, 13), replace=False, p=odds / odds.sum())
        clicks += [(f"shopper-{shopper}", products[product][0]) for product in chosen]

    items = pl.DataFrame([*products, _ARRIVAL_ROW], _HEADER, orient="row")
    interactions = pl.DataFrame(clicks, ["user", "item"], orient="row")
    return from_frames(interactions, items=items, users=pl.DataFrame(shoppers))


def new_products() -> Source:
    """More that nobody has clicked, for simulated visitors to try."""
    return from_frames(items=pl.DataFrame(_NEW_ROWS, _HEADER, orient="row"))


def _hobby_probabilities(attributes: dict[str, str]) -> Floats:
    favoured = [hobby for name, value in attributes.items() for hobby in _ATTRIBUTES[name][value]]
    odds = np.array([_ATTRIBUTE_ODDS ** favoured.count(hobby) for _, hobby in _PRODUCTS])
    return np.asarray(odds / odds.sum())
