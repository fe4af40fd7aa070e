"""Which layout a folder has. Its files' names say so, and never its own."""

import re
from collections.abc import Sequence

from newcomer.data.files import Files
from newcomer.data.layouts import graphs, movielens, numbered, recbole
from newcomer.data.options import ReadOptions
from newcomer.data.sheet import Sheet

# Every file that a layout reads has such a name.
LAYOUT_FILE = re.compile(r".*\.(csv|txt|dat|data|inter|item|user|kg|link)")
# These have no header, so that even alone they are known by their names.
HEADLESS = ("u.data", "ratings.dat")


def read_layout(files: Files, others: Sequence[Files], reading: ReadOptions) -> list[Sheet]:
    """No sheets if the layout is none of these. `others` are the other sources' files."""
    if "i2kg_map.txt" in files:
        return graphs.read_dbpedia(files, others)
    if {"triples.csv", "mapping.csv"} <= files.keys():
        return graphs.read_mindreader(files, others)
    if "u.data" in files:
        return movielens.read_100k(files)
    if "ratings.dat" in files:
        return movielens.read_1m(files)
    if {"ratings.csv", "movies.csv"} <= files.keys():
        return movielens.read_latest(files, reading)
    if any(name.endswith(".inter") for name in files):
        return recbole.read_atomic(files)
    if "ratings_final.txt" in files:
        return numbered.read_kgcn(files)
    if "item-tag.dat" in files:
        return numbered.read_citeulike(files)
    if "train.txt" in files:
        return numbered.read_kgat(files)
    return []
