"""A federation's own certificate authority, which vouches for its server and for nothing else."""

import re
import secrets
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from newcomer.core.errors import InputError

_LIFETIME, _CLOCK_SLACK = timedelta(days=3650), timedelta(days=1)
_HOST_NAME = re.compile(r"[\w-]+(\.[\w-]+)*")


class Identity(NamedTuple):
    key: ec.EllipticCurvePrivateKey
    certificate: x509.Certificate

    @classmethod
    def parse(cls, text: bytes) -> "Identity":
        key = serialization.load_pem_private_key(text, None)
        if not isinstance(key, ec.EllipticCurvePrivateKey):
            raise ValueError("The key is of another kind.")
        return cls(key, x509.load_pem_x509_certificate(text))

    def text(self) -> bytes:
        pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
        key = self.key.private_bytes(pem, form, serialization.NoEncryption())
        return key + self.certificate.public_bytes(pem)

    def addresses(self) -> list[str]:
        names = self.certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName)
        return [str(name.value) for name in names.value]


def new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def new_authority() -> Identity:
    key, name = new_key(), _name(f"newcomer federation {secrets.token_hex(8)}")
    signs_certificates = x509.KeyUsage(False, False, False, False, False, True, False, False, False)
    draft = (
        _draft(key, name, name)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(signs_certificates, critical=True)
    )
    return Identity(key, draft.sign(key, hashes.SHA256()))


def new_server(authority: Identity, addresses: Iterable[str]) -> Identity:
    key, names = new_key(), dict.fromkeys(map(_address, addresses))
    signer = x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.key.public_key())
    draft = (
        _draft(key, _name("newcomer server"), authority.certificate.subject)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), False)
        .add_extension(signer, critical=False)
    )
    return Identity(key, draft.sign(authority.key, hashes.SHA256()))


def _draft(
    key: ec.EllipticCurvePrivateKey, subject: x509.Name, issuer: x509.Name
) -> x509.CertificateBuilder:
    now, public = datetime.now(UTC), key.public_key()
    serial = x509.random_serial_number()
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
