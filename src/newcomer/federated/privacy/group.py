"""The nodes among which sums are taken: who they are, and how many a sum needs."""

import math
from dataclasses import dataclass, field
from functools import cached_property

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from newcomer.core.errors import InputError
from newcomer.core.stored import Stored
from newcomer.federated.privacy.masks import digest
from newcomer.federated.privacy.noise import HONEST_SHARE

# Of two nodes, each could take its own part from the sum, and have the other's.
FEWEST_NODES = 3
NODE_USAGE = ExtendedKeyUsageOID.CLIENT_AUTH
# In a node's certificate, this part of the name says how many keys had been issued.
KEYS_ISSUED = NameOID.DN_QUALIFIER
_NODES_FOR_A_COLLUDER = 12


@dataclass(frozen=True)
class Group(Stored):
    """Each node's certificate, and the `quorum` of them that must agree to unmask a sum."""

    certificates: dict[str, str] = field(default_factory=dict)
    quorum: int = 1

    def __len__(self) -> int:
        return len(self.certificates)

    @cached_property
    def colluders(self) -> int:
        """How many nodes may tell the server all that they know, with no harm to the others.

        It follows from the keys that were issued, as a server could list just those who help it.
        """
        names = (each.subject for each in self._parsed.values())
        counts = [int(n.value) for name in names for n in name.get_attributes_for_oid(KEYS_ISSUED)]
        return (max([len(self), *counts]) + _NODES_FOR_A_COLLUDER // 2) // _NODES_FOR_A_COLLUDER

    @property
    def least_quorum(self) -> int:
        """Any two sets of so many have an honest node in common, which agrees to only one sum.

        Each also has enough honest nodes to hide among.
        """
        return max((len(self) + self.colluders) // 2 + 1, self.colluders + FEWEST_NODES)

    def protects(self, fewest: int = FEWEST_NODES) -> bool:
        """Whether the server can unmask each round just once, and over `fewest` nodes at least."""
        return self.quorum >= max(self.least_quorum, fewest)

    def honest(self, present: int) -> float:
        """Of the nodes that are `present` as a round begins, so many give all of its noise."""
        return min(float(HONEST_SHARE * present), max(present - self._known, 1))

    def needed_for_noise(self, present: int) -> int:
        """The others may drop out."""
        return max(self.quorum, min(math.ceil(self.honest(present)) + self._known, present))

    @property
    def _known(self) -> int:
        """How many nodes' noise someone may know. Even with no colluders, a peer knows its own."""
        return max(self.colluders, 1)

    @cached_property
    def keys(self) -> dict[str, ec.EllipticCurvePublicKey]:
        return {name: _key_in(each) for name, each in self._parsed.items()}

    @cached_property
    def digest(self) -> str:
        points = {name: key.public_numbers().x for name, key in self.keys.items()}
        return digest(points, self.quorum, self.colluders)

    def name_of(self, key: ec.EllipticCurvePrivateKey, authority: bytes) -> str:
        """Checks first that the `authority` has signed every node's key, as no server can."""
        cure = "Ask its operator to start it with the folder that `newcomer federate keys` made."
        issuer = x509.load_pem_x509_certificate(authority)
        try:
            for each in self._parsed.values():
                each.verify_directly_issued_by(issuer)
                usage = each.extensions.get_extension_for_class(x509.ExtendedKeyUsage)
                if NODE_USAGE not in usage.value:
                    raise ValueError("The key is not a node's.")
            names = {each.public_numbers().x: name for name, each in self.keys.items()}
        except _UNSOUND as error:
            cause = "the server lists a node whose key the authority has not signed"
            raise InputError(cause, cure) from error
        ours = names.get(key.public_key().public_numbers().x)
        if ours is None or len(names) < len(self) or not 1 <= self.quorum <= len(self):
            raise InputError("the server's list of nodes is not sound", cure)
        return ours

    def has_signed(self, name: str, statement: str, signature: str) -> bool:
        try:
            self.keys[name].verify(bytes.fromhex(signature), _text(statement), ec.ECDSA(SHA256()))
        except (KeyError, ValueError, InvalidSignature):
            return False
        return True

    @cached_property
    def _parsed(self) -> dict[str, x509.Certificate]:
        texts = self.certificates.items()
        return {name: x509.load_pem_x509_certificate(text.encode()) for name, text in texts}


_UNSOUND = (TypeError, ValueError, InvalidSignature, UnsupportedAlgorithm, x509.ExtensionNotFound)


def sign(key: ec.EllipticCurvePrivateKey, statement: str) -> str:
    return key.sign(_text(statement), ec.ECDSA(SHA256())).hex()


def _text(statement: str) -> bytes:
    """The same key signs a node's requests, which must not pass for statements."""
    return f"newcomer secure sum: {statement}".encode()


def _key_in(certificate: x509.Certificate) -> ec.EllipticCurvePublicKey:
    key = certificate.public_key()
    if not isinstance(key, ec.EllipticCurvePublicKey):
        raise ValueError("The key is of another kind.")
    return key
