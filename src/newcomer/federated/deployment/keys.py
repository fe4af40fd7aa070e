"""Certificates and keys. A node's one file holds its own key, and the authority that it trusts."""

import os
import re
import secrets
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple, TypeVar

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from newcomer.core.atomic import atomic_write
from newcomer.core.errors import InputError
from newcomer.federated.privacy.group import KEYS_ISSUED, NODE_USAGE

_LIFETIME, _CLOCK_SLACK = timedelta(days=3650), timedelta(days=1)
_HOST_NAME = re.compile(r"[\w-]+(\.[\w-]+)*")


class KeyAndCertificate(NamedTuple):
    key: ec.EllipticCurvePrivateKey
    certificate: x509.Certificate

    @classmethod
    def parse(cls, text: bytes) -> "KeyAndCertificate":
        key = serialization.load_pem_private_key(text, None)
        if not isinstance(key, ec.EllipticCurvePrivateKey):
            raise ValueError("The key is of another kind.")
        return cls(key, x509.load_pem_x509_certificate(text))

    def text(self) -> bytes:
        form, plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        return self.key.private_bytes(_PEM, form, plain) + self.certificate.public_bytes(_PEM)

    def addresses(self) -> list[str]:
        names = self.certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName)
        return [str(name.value) for name in names.value]


def new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def new_authority() -> KeyAndCertificate:
    """A federation's own, which vouches for its server and its nodes."""
    key, name = new_key(), _name(f"newcomer federation {secrets.token_hex(8)}")
    signs_certificates = x509.KeyUsage(False, False, False, False, False, True, False, False, False)
    draft = (
        _draft(key.public_key(), name, name)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(signs_certificates, critical=True)
    )
    return KeyAndCertificate(key, draft.sign(key, hashes.SHA256()))


def new_server(authority: KeyAndCertificate, addresses: Iterable[str]) -> KeyAndCertificate:
    key, names = new_key(), dict.fromkeys(map(_address, addresses))
    signer = x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.key.public_key())
    draft = (
        _draft(key.public_key(), _name("newcomer server"), authority.certificate.subject)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), False)
        .add_extension(signer, critical=False)
    )
    return KeyAndCertificate(key, draft.sign(authority.key, hashes.SHA256()))


def certified(
    authority: KeyAndCertificate, node: ec.EllipticCurvePublicKey, issued: int
) -> x509.Certificate:
    """By this, a node knows that a peer is one, and not the server under another name.

    A server must show each node its own, and so cannot hide how many keys were `issued` by then.
    """
    name = x509.Name([*_name("newcomer node"), x509.NameAttribute(KEYS_ISSUED, str(issued))])
    draft = _draft(node, name, authority.certificate.subject)
    draft = draft.add_extension(x509.ExtendedKeyUsage([NODE_USAGE]), critical=False)
    return draft.sign(authority.key, hashes.SHA256())


def _draft(
    public: ec.EllipticCurvePublicKey, subject: x509.Name, issuer: x509.Name
) -> x509.CertificateBuilder:
    now, serial = datetime.now(UTC), x509.random_serial_number()
    draft = x509.CertificateBuilder(
        issuer, subject, public, serial, now - _CLOCK_SLACK, now + _LIFETIME
    )
    return draft.add_extension(x509.SubjectKeyIdentifier.from_public_key(public), critical=False)


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])


def _address(text: str) -> x509.GeneralName:
    with suppress(ValueError):
        return x509.IPAddress(ip_address(text))
    with suppress(ValueError):
        if _HOST_NAME.fullmatch(text):
            return x509.DNSName(text.lower().encode("idna").decode())
    cure = "Give the server's name or IP address alone, with no https:// and no port."
    raise InputError(f"{text!r} is not the address of a machine", cure)


Parsed = TypeVar("Parsed")

# A public key of format 1 is bare. One of format 2 is in a certificate.
_FORMATS = {"authority": 1, "server key": 1, "node key": 1, "public key": 2}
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
        key, authority = _read(path, "node key", KeyAndCertificate.parse)
        return cls(key, authority.public_bytes(_PEM))


@dataclass(frozen=True)
class ServerKeys:
    """The file that TLS needs, the addresses that it is good for, and the nodes' public keys.

    With `holds_secrets`, the folder also has a key that can pass for a node's.
    """

    certificate: Path
    addresses: list[str]
    nodes: dict[str, bytes]
    node_certificates: dict[str, str]
    holds_secrets: bool

    @classmethod
    def read(cls, folder: Path) -> "ServerKeys":
        server = _read(folder / _SERVER, "server key", KeyAndCertificate.parse)
        paths = sorted(folder.glob("*.pub"), key=lambda path: (len(path.name), path.name))
        issued = max(_last_number(folder), len(paths))
        signed = {path.stem: _certificate_in(path, issued) for path in paths}
        nodes = {name: _public_text(each) for name, each in signed.items()}
        if not nodes or len(set(nodes.values())) < len(nodes):
            cause = "holds one node's .pub file twice" if nodes else "holds no node's .pub file"
            raise InputError(cause, "Keep one for each node that may take part.", folder)
        texts = {name: each.public_bytes(_PEM).decode() for name, each in signed.items()}
        holds_secrets = (folder / _AUTHORITY).exists() or any(folder.glob("*.key"))
        return cls(folder / _SERVER, server.addresses(), nodes, texts, holds_secrets)


def make_keys(folder: Path, nodes: int, addresses: Sequence[str] = ()) -> list[Path]:
    """Gives the new nodes' keys. A folder that has keys keeps them, and gains what it lacks."""
    if (folder / _SERVER).exists():
        authority = _read(folder / _AUTHORITY, "authority", KeyAndCertificate.parse)
        known = _read(folder / _SERVER, "server key", KeyAndCertificate.parse).addresses()
    else:
        authority, known = new_authority(), list(_LOOPBACK)
    server = new_server(authority, [*known, *addresses])
    last, public = _last_number(folder), list(folder.glob("*.pub"))
    paths = [folder / f"node-{number}.key" for number in range(last + 1, nodes + 1)]
    issued = max(last, len(public)) + len(paths)
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot be made ({error.strerror})", "Choose another.", folder) from error
    _write(folder / _AUTHORITY, "authority", authority.text())
    _write(folder / _SERVER, "server key", server.text())
    for path in public:
        _write(path, "public key", _certificate_in(path, issued).public_bytes(_PEM))
    for path in paths:
        key = new_key()
        _write(path, "node key", KeyAndCertificate(key, authority.certificate).text())
        certificate = certified(authority, key.public_key(), issued)
        _write(path.with_suffix(".pub"), "public key", certificate.public_bytes(_PEM))
    return paths


def _last_number(folder: Path) -> int:
    numbers = (path.stem.removeprefix("node-") for path in folder.glob("node-*"))
    return max(map(int, filter(str.isdecimal, numbers)), default=0)


def _write(path: Path, kind: str, text: bytes) -> None:
    with atomic_write(path) as file:
        os.fchmod(file.fileno(), 0o600)
        file.write(f"newcomer {kind}, format {_FORMATS[kind]}\n".encode() + text)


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
    if int(heading["format"]) > _FORMATS[kind]:
        raise InputError("was written by a newer release", "Upgrade newcomer.", path)
    try:
        return parse(text)
    except (TypeError, ValueError, UnsupportedAlgorithm) as error:
        raise InputError("is cut off or damaged", "Copy it again.", path) from error


def _certificate_in(path: Path, issued: int) -> x509.Certificate:
    """A bare key is signed as one of so many `issued`, if the authority is at hand."""
    found = _read(path, "public key", _public_key_in)
    if isinstance(found, x509.Certificate):
        return found
    if not (authority := path.with_name(_AUTHORITY)).exists():
        cure = (
            f"Run `newcomer federate keys` again where {_AUTHORITY} is kept, and copy the .pub "
            "files here. The nodes keep their keys."
        )
        raise InputError("is from an earlier release, and is not signed", cure, path)
    return certified(_read(authority, "authority", KeyAndCertificate.parse), found, issued)


def _public_key_in(text: bytes) -> x509.Certificate | ec.EllipticCurvePublicKey:
    if b"CERTIFICATE" in text:
        return x509.load_pem_x509_certificate(text)
    key = serialization.load_pem_public_key(text)
    if not isinstance(key, ec.EllipticCurvePublicKey):
        raise ValueError("The key is of another kind.")
    return key


def _public_text(node: x509.Certificate) -> bytes:
    """As a node presents it when it connects."""
    return node.public_key().public_bytes(_PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
