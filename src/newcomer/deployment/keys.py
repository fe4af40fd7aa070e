"""The folder of keys. A node's one file holds its own key, and the certificate that it trusts."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from newcomer.core.atomic import replacing
from newcomer.core.errors import InputError
from newcomer.deployment.certificates import Identity, new_authority, new_key, new_server

Parsed = TypeVar("Parsed")

FORMAT = 1
_HEADING = re.compile(rb"newcomer (?P<kind>[a-z' ]+), format (?P<format>\d{1,9})")
_AUTHORITY, _SERVER = "authority.pem", "server.pem"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_PEM = serialization.Encoding.PEM
_LARGEST_FILE = 1 << 20


@dataclass(frozen=True)
class NodeKey:
    private: ec.EllipticCurvePrivateKey
    authority: bytes

    @classmethod
    def read(cls, path: Path) -> "NodeKey":
        key, authority = _read(path, "node key", Identity.parse)
        return cls(key, authority.public_bytes(_PEM))


@dataclass(frozen=True)
class ServerKeys:
    """The file that TLS needs, the addresses that it is good for, and the nodes' public keys."""

    certificate: Path
    addresses: list[str]
    nodes: dict[str, bytes]

    @classmethod
    def read(cls, folder: Path) -> "ServerKeys":
        server = _read(folder / _SERVER, "server key", Identity.parse)
        paths = sorted(folder.glob("*.pub"), key=lambda path: (len(path.name), path.name))
        nodes = {path.stem: _read(path, "public key", _public_key_in) for path in paths}
        if not nodes or len(set(nodes.values())) < len(nodes):
            cause = "holds one node's .pub file twice" if nodes else "holds no node's .pub file"
            raise InputError(cause, "Keep one for each node that may take part.", folder)
        return cls(folder / _SERVER, server.addresses(), nodes)


def make_keys(folder: Path, nodes: int, addresses: Sequence[str] = ()) -> list[Path]:
    """Gives the new nodes' keys. A folder that has keys keeps them, and gains what it lacks."""
    if (folder / _SERVER).exists():
        authority = _read(folder / _AUTHORITY, "authority", Identity.parse)
        known = _read(folder / _SERVER, "server key", Identity.parse).addresses()
    else:
        authority, known = new_authority(), list(_LOOPBACK)
    server = new_server(authority, [*known, *addresses])
    numbers = (path.stem.removeprefix("node-") for path in folder.glob("node-*"))
    first = max(map(int, filter(str.isdecimal, numbers)), default=0) + 1
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot be made ({error.strerror})", "Choose another.", folder) from error
    _write(folder / _AUTHORITY, "authority", authority.text())
    _write(folder / _SERVER, "server key", server.text())
    paths = [folder / f"node-{number}.key" for number in range(first, nodes + 1)]
    for path in paths:
        key = new_key()
        _write(path, "node key", Identity(key, authority.certificate).text())
        _write(path.with_suffix(".pub"), "public key", _public_text(key.public_key()))
    return paths


def _write(path: Path, kind: str, text: bytes) -> None:
    with replacing(path) as file:
        os.fchmod(file.fileno(), 0o600)
        file.write(f"newcomer {kind}, format {FORMAT}\n".encode() + text)


def _read(path: Path, kind: str, parse: Callable[[bytes], Parsed]) -> Parsed:
    cure = "Use the files that `newcomer federate keys` made. A node's is named like node-1.key."
    try:
        with path.open("rb") as file:
            text = file.read(_LARGEST_FILE)
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror})", cure, path) from error
    heading = _HEADING.search(text)
    if not heading or heading["kind"].decode() != kind:
        raise InputError(f"holds no {kind}", cure, path)
    if int(heading["format"]) > FORMAT:
        raise InputError("was written by a newer release", "Upgrade newcomer.", path)
    try:
        return parse(text)
    except (TypeError, ValueError, UnsupportedAlgorithm) as error:
        raise InputError("is cut off or damaged", "Copy it again.", path) from error


def _public_key_in(text: bytes) -> bytes:
    key = serialization.load_pem_public_key(text)
    if not isinstance(key, ec.EllipticCurvePublicKey):
        raise ValueError("The key is of another kind.")
    return _public_text(key)


def _public_text(key: ec.EllipticCurvePublicKey) -> bytes:
    """As a SuperNode presents it."""
    return key.public_bytes(_PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
