"""Many certificates, each with a key of its own. They come from Python's `cryptography`, and not from pki."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

Key = rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey
EXPONENT = 65537
YESTERDAY = datetime.now(UTC) - timedelta(days=1)
YEAR = timedelta(days=365)


@functools.cache
def keys(kind: str) -> Iterator[Key]:
    """An endless supply of different keys of one kind: `p256`, `rsa2048` or `rsa4096`."""
    if kind == "p256":
        return (ec.generate_private_key(ec.SECP256R1()) for _ in itertools.count())
    return rsa_keys(int(kind.removeprefix("rsa")))


def rsa_keys(bits: int) -> Iterator[Key]:
    """Every pair of primes makes one key, so 64 primes give 2,016 keys in seconds. Such keys protect nothing."""
    primes: list[int] = []
    while True:
        fresh = rsa.generate_private_key(EXPONENT, bits).private_numbers()
        for p in (fresh.p, fresh.q):
            for q in primes:
                d = pow(EXPONENT, -1, (p - 1) * (q - 1))
                public = rsa.RSAPublicNumbers(EXPONENT, p * q)
                numbers = rsa.RSAPrivateNumbers(p, q, d, d % (p - 1), d % (q - 1), pow(q, -1, p), public)
                yield numbers.private_key(unsafe_skip_rsa_key_validation=True)
            primes.append(p)


@dataclass
class Pair:
    certificate: x509.Certificate
    key: Key

    @property
    def pem(self) -> str:
        return self.certificate.public_bytes(Encoding.PEM).decode()

    @property
    def key_pem(self) -> str:
        return self.key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()).decode()

    @property
    def public_key_pem(self) -> str:
        return self.key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()


def authority(name: str, kind: str, parent: Pair | None = None) -> Pair:
    may_sign = x509.KeyUsage(
        digital_signature=True,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=True,
        crl_sign=True,
        encipher_only=False,
        decipher_only=False,
    )
    builder = x509.CertificateBuilder().not_valid_after(YESTERDAY + 10 * YEAR).add_extension(may_sign, critical=True)
    builder = builder.add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
    return sign(builder, subject(name), next(keys(kind)), parent)


def leaf(name: str, kind: str, issuer: Pair, group: str = "Example") -> Pair:
    purposes = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH])
    builder = x509.CertificateBuilder().not_valid_after(YESTERDAY + YEAR).add_extension(purposes, critical=False)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
    return sign(builder, subject(name, group), next(keys(kind)), issuer)


def revocation_list(issuer: Pair, entries: int) -> bytes:
    reason = x509.CRLReason(x509.ReasonFlags.superseded)
    entry = x509.RevokedCertificateBuilder().revocation_date(YESTERDAY).add_extension(reason, critical=False)
    revoked = [entry.serial_number(x509.random_serial_number()).build() for _ in range(entries)]
    builder = x509.CertificateRevocationListBuilder(
        issuer.certificate.subject, YESTERDAY, YESTERDAY + YEAR, [], revoked
    )
    return builder.sign(issuer.key, SHA256()).public_bytes(Encoding.PEM)


def subject(name: str, group: str = "Example") -> x509.Name:
    return x509.Name(
        [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group), x509.NameAttribute(NameOID.COMMON_NAME, name)]
    )


def sign(builder: x509.CertificateBuilder, name: x509.Name, key: Key, issuer: Pair | None) -> Pair:
    issuer_name, signer = (issuer.certificate.subject, issuer.key) if issuer else (name, key)
    certificate = (
        builder.subject_name(name)
        .issuer_name(issuer_name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(YESTERDAY)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
        .sign(signer, SHA256())
    )
    return Pair(certificate, key)
