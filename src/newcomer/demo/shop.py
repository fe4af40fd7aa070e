"""A simulated hobby shop. Its products and its shoppers are made up."""

import numpy as np
import polars as pl

from newcomer.data.frames import from_frames
from newcomer.data.sources import Source

_SHELVES = {
    ("Kitchen", "coffee"): """
        Stovetop espresso pot; Burr coffee grinder; Ethiopian coffee beans; Milk frother;
        French press; Pour-over coffee dripper; Gooseneck kettle; Paper coffee filters;
        Espresso cups, set of four; Cold brew jug; Decaf coffee beans; Espresso tamper""",
    ("Kitchen", "baking"): """
        Loaf tin; Sourdough starter; Strong bread flour; Proving basket; Rolling pin;
        Dough scraper; Springform cake tin; Muffin tray; Piping bag and nozzles; Cooling rack;
        Pizza stone; Biscuit cutters""",
    ("Outdoors", "camping"): """
        Two-person tent; Down sleeping bag; Camping stove; Head torch; Inflatable sleeping mat;
        Folding camp chair; Water filter bottle; Tent pegs; Enamel camping mug; Hammock;
        Fire steel; Rain tarp""",
    ("Outdoors", "cycling"): """
        Bike helmet; Bike lights, front and rear; Puncture repair kit; Track pump; D-lock;
        Waterproof panniers; Padded cycling shorts; Chain oil; Bike bell; Gel saddle;
        Mudguards; Cycling gloves""",
    ("Garden", "vegetables"): """
        Tomato seeds; Hand trowel; Raised bed kit; Seed trays; Peat-free compost; Watering can;
        Bamboo canes; Seed potatoes; Garden hoe; Compost bin; Bird netting; Chilli seeds""",
    ("Garden", "houseplants"): """
        Monstera in a pot; Plant mister; Terracotta pots; Snake plant; Houseplant feed;
        Macrame plant hanger; Grow light; Cactus trio; Moisture meter; Orchid bark; Moss pole;
        Glass terrarium""",
    ("Crafts", "painting"): """
        Watercolour set; Sable brushes; Sketchbook; Acrylic paints; Stretched canvas;
        Table easel; Mixing palette; Charcoal sticks; Watercolour paper; Palette knives;
        Gouache tubes; Masking fluid""",
    ("Crafts", "knitting"): """
        Merino yarn; Bamboo knitting needles; Crochet hooks; Stitch markers; Sock yarn;
        Circular needles; Jumper pattern book; Yarn bowl; Row counter; Darning needles;
        Chunky wool; Blocking mats""",
}
_SHOPPERS = 600
# How much likelier than any other product one from a shopper's first and second hobby is.
_PULL = (60, 10)

# The visit that the demo shows: three clicks, and the product that arrives afterwards.
CLICKS = ("coffee-1", "camping-3", "camping-1")
ARRIVAL = "camping-13"
_ARRIVAL_ROW = (ARRIVAL, "Camping coffee percolator", "Outdoors", "camping")


def simulated_shop() -> Source:
    """Each shopper has two hobbies, and the products early on a shelf sell best."""
    shelves = [[title.strip() for title in titles.split(";")] for titles in _SHELVES.values()]
    products = [
        (f"{hobby}-{number}", title, department, hobby)
        for (department, hobby), titles in zip(_SHELVES, shelves, strict=True)
        for number, title in enumerate(titles, 1)
    ]
    shelf_of = np.repeat(np.arange(len(shelves)), list(map(len, shelves)))
    appeal = np.concatenate([np.arange(1, len(titles) + 1) ** -0.7 for titles in shelves])

    rng, clicks = np.random.default_rng(0), []
    for shopper in range(_SHOPPERS):
        pull = np.ones(len(shelves))
        pull[rng.choice(len(shelves), len(_PULL), replace=False)] = _PULL
        odds = appeal * pull[shelf_of]
        chosen = rng.choice(len(products), rng.integers(4, 13), replace=False, p=odds / odds.sum())
        clicks += [(f"shopper-{shopper}", products[product][0]) for product in chosen]

    header = ["item", "title", "department", "hobby"]
    items = pl.DataFrame([*products, _ARRIVAL_ROW], header, orient="row")
    return from_frames(pl.DataFrame(clicks, ["user", "item"], orient="row"), items=items)
