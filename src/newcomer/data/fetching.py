"""Public data sets, from their makers' addresses."""

import hashlib
import http.client
import io
import os
import re
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple
from urllib.request import urlopen

from newcomer.core.atomic import atomic_write
from newcomer.core.errors import InputError, choose_from
from newcomer.core.progress import progress
from newcomer.data.files import File, members_of

_LARGEST_DOWNLOAD = 2 * 10**9
_TIMEOUT_SECONDS = 60


class Download(NamedTuple):
    """`has_checksum` says whether the makers publish an MD5 beside the archive."""

    address: str
    archive: str
    terms: str
    has_checksum: bool


def _movielens(name: str, sharing: str) -> Download:
    terms = (
        "MovieLens belongs to GroupLens Research at the University of Minnesota. It may be used "
        f"for research. Commercial use needs their permission, and {sharing}. Do not state or "
        "imply their endorsement. Cite F. Maxwell Harper and Joseph A. Konstan, The MovieLens "
        "Datasets: History and Context, 2015. The README that comes with it has the full terms."
    )
    return Download("https://files.grouplens.org/datasets/movielens", f"{name}.zip", terms, True)


DOWNLOADS = {
    **{
        name: _movielens(name, "so does passing it on")
        for name in ("ml-100k", "ml-1m", "ml-10m", "ml-20m", "ml-25m")
    },
    **{
        name: _movielens(name, "it may be passed on only under the same terms")
        for name in ("ml-latest-small", "ml-latest")
    },
    "online-retail": Download(
        "https://archive.ics.uci.edu/static/public/352",
        "online+retail.zip",
        "Online Retail is under the licence CC BY 4.0: it may be used and shared, with credit. "
        "Cite Daqing Chen, Online Retail, UCI Machine Learning Repository, 2015, "
        "doi:10.24432/C5BW33.",
        has_checksum=False,
    ),
}


def download_of(name: str, mirror: str | None = None) -> Download:
    if name not in DOWNLOADS:
        raise InputError(f"there is no data set {name!r} to fetch", choose_from(name, DOWNLOADS))
    if mirror is not None and not mirror.startswith(("https://", "http://")):
        raise InputError(f"--mirror {mirror!r} is no web address", "Start it with https://.")
    return DOWNLOADS[name]._replace(address=(mirror or DOWNLOADS[name].address).rstrip("/"))


def fetch(download: Download, folder: Path) -> list[Path]:
    """Unpack the archive's files into a new or empty folder. Nothing is written unless all is."""
    if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError("is already there, and not empty", "Choose a new folder.", folder)
    address = f"{download.address}/{download.archive}"
    published = _get(f"{address}.md5") if download.has_checksum else None
    archive = _get(address)
    digest = hashlib.md5(archive, usedforsecurity=False).hexdigest()
    if published is not None and digest.encode() not in re.findall(rb"\w+", published.lower()):
        cause = f"the download's MD5 checksum, {digest}, is not the one published in {address}.md5"
        raise InputError(cause, "Nothing was written. Try again.", address)
    files = members_of(File(Path(download.archive), archive)).values()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cure = "Choose a folder that may be written to."
        raise InputError(f"cannot be written ({error.strerror})", cure, folder) from error
    with ExitStack() as drafts:
        for file in files:
            draft = drafts.enter_context(atomic_write(folder / file.path.name))
            draft.write(file.read())
            draft.flush()
    return [folder / file.path.name for file in files]


def _get(address: str) -> bytes:
    whole, cure = io.BytesIO(), "Check the connection and try again, or give a --mirror."
    try:
        with urlopen(address, timeout=_TIMEOUT_SECONDS) as answer:
            size = answer.length or 0
            with progress("Downloading", size // 1000, "kB") as bar:
                while size <= _LARGEST_DOWNLOAD and (part := answer.read(64_000)):
                    bar.update(whole.write(part) // 1000)
                    size = max(size, whole.tell())
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise InputError(f"cannot be downloaded ({error})", cure, address) from error
    if size > _LARGEST_DOWNLOAD:
        cause = f"is larger than the limit of {_LARGEST_DOWNLOAD / 1e9:g} GB"
        raise InputError(cause, "Check the address.", address)
    if whole.tell() < size:
        raise InputError(f"broke off after {whole.tell():,} of {size:,} bytes", cure, address)
    return whole.getvalue()
