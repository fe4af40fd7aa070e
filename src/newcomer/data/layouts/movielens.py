"""MovieLens as GroupLens publishes it: 100K, 1M, and the CSV files of the later sets."""

from collections.abc import Sequence

import polars as pl

from newcomer.data.files import File, Files
from newcomer.data.formats.delimited import read_delimited
from newcomer.data.options import ReadOptions
from newcomer.data.roles import find_column, named_by_role
from newcomer.data.sheet import Part, Sheet

_RATINGS = ("user", "item", "rating", "timestamp")
_ROLES = {"user": "userId", "item": "movieId"}
# The flags at the end of each line of `u.item`, after one for "unknown".
_GENRES = (
    *("Action", "Adventure", "Animation", "Children's", "Comedy", "Crime", "Documentary"),
    *("Drama", "Fantasy", "Film-Noir", "Horror", "Musical", "Mystery", "Romance", "Sci-Fi"),
    *("Thriller", "War", "Western"),
)
# `users.dat` gives a position in this list.
_OCCUPATIONS = (
    *("other", "academic", "artist", "clerical", "college student", "customer service"),
    *("health care", "executive", "farmer", "homemaker", "school student", "lawyer"),
    *("programmer", "retired", "sales", "scientist", "self-employed", "technician"),
    *("tradesman", "unemployed", "writer"),
)


def read_100k(files: Files) -> list[Sheet]:
    sheets = [_headless(files["u.data"], "interactions", "\t", _RATINGS)]
    if "u.item" in files:
        names = ("item", "title", "released", "on video", "address", "unknown", *_GENRES)
        genres = [pl.when(pl.col(genre) == "1").then(pl.lit(genre)) for genre in _GENRES]
        films = _headless(files["u.item"], "items", "|", names).select(
            "item",
            "title",
            year=pl.col("released").str.extract(r"(\d{4})"),
            genres=pl.concat_str(genres, separator="|", ignore_nulls=True),
        )
        sheets.append(films)
    if "u.user" in files:
        about = ("user", "age", "gender", "occupation", "zip")
        sheets.append(_headless(files["u.user"], "users", "|", about))
    return sheets


def read_1m(files: Files) -> list[Sheet]:
    sheets = [_headless(files["ratings.dat"], "interactions", "::", _RATINGS)]
    if (films := films_of(files, {})) is not None:
        sheets.append(films)
    if "users.dat" in files:
        about = ("user", "gender", "age", "occupation", "zip")
        jobs = {str(code): job for code, job in enumerate(_OCCUPATIONS)}
        users = _headless(files["users.dat"], "users", "::", about)
        sheets.append(users.select(*about[:3], pl.col("occupation").replace(jobs), "zip"))
    return sheets


def read_latest(files: Files, reading: ReadOptions) -> list[Sheet]:
    """Without the tags: users wrote them, so they would give held-out users away."""
    ratings = named_by_role(read_delimited(files["ratings.csv"], "interactions", reading), _ROLES)
    films = films_of(files, reading)
    return [ratings] if films is None else [ratings, films]


def films_of(files: Files, reading: ReadOptions) -> Sheet | None:
    """The films of 1M or a later set, which all number them alike."""
    if "movies.dat" in files:
        films = _headless(files["movies.dat"], "items", "::", ("item", "title", "genres"))
    elif "movies.csv" in files:
        films = named_by_role(read_delimited(files["movies.csv"], "items", reading), _ROLES)
    else:
        return None
    genres = find_column("genres", films.columns)
    if genres is None or set(films.columns) != {"item", "title", genres}:
        return films
    return films.select(
        "item",
        "title",
        year=pl.col("title").str.extract(r"\((\d{4})\)\s*$"),
        genres=pl.col(genres).replace("(no genres listed)", None),
    )


def _headless(file: File, part: Part, separator: str, names: Sequence[str]) -> Sheet:
    published = ReadOptions(separator=separator, encoding="latin-1")
    return read_delimited(file, part, published, names=names, quoted=False)
