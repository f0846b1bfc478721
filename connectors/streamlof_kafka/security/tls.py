"""TLS contexts from PEM files, or from Java's PEM and PKCS #12 stores."""

import secrets
import ssl
import tempfile
from collections.abc import Mapping
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import Encoding, pkcs12

from ..errors import ServiceError

_JKS_MAGIC = b"\xfe\xed\xfe\xed"


def tls_context(given: Mapping[str, str], prefix: str = "ssl") -> ssl.SSLContext:
    """A context that checks the chain and the host name, from the settings that start with `prefix`."""
    authorities, store = f"{prefix}.ca.location", f"{prefix}.truststore.location"
    try:
        inline = given.get(f"{prefix}.truststore.certificates")
        trusted = _pem_of_store(given, f"{prefix}.truststore").decode() if store in given else inline
        context = ssl.create_default_context(cafile=given.get(authorities), cadata=trusted)
    except (OSError, ValueError) as error:
        source = store if store in given else authorities
        raise ServiceError(f"cannot load PEM certificates from {source}: {error}") from None
    # Python 3.13 adds this check of form, which refuses Strimzi's authorities and plain OpenSSL ones.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    try:
        _add_identity(context, given, prefix)
    except (OSError, ValueError) as error:
        names = ("certificate.location", "keystore.location", "key.location", "key.password")
        raise ServiceError(
            f"cannot load the client's PEM certificate ({error}): "
            f"check {', '.join(f'{prefix}.{name}' for name in names)}"
        ) from None
    return context


def _add_identity(context: ssl.SSLContext, given: Mapping[str, str], prefix: str) -> None:
    # None would prompt on the terminal. Any other password also guards the copy of a store's key.
    password = given.get(f"{prefix}.key.password") or secrets.token_hex()
    if certificate := given.get(f"{prefix}.certificate.location"):
        context.load_cert_chain(certificate, given.get(f"{prefix}.key.location"), password)
    elif f"{prefix}.keystore.location" in given:
        with tempfile.TemporaryDirectory() as folder:  # the ssl module takes keys only from files
            copy = Path(folder, "identity.pem")
            copy.write_bytes(_pem_of_store(given, f"{prefix}.keystore", password))
            context.load_cert_chain(copy, None, password)


def _pem_of_store(given: Mapping[str, str], name: str, key_password: str | None = None) -> bytes:
    """A store's certificates, and if there is a password to encrypt it with, its key."""
    data = Path(given[f"{name}.location"]).read_bytes()
    if b"-----BEGIN" in data:
        return data
    if data.startswith(_JKS_MAGIC):
        raise ServiceError(
            f"{name}.location is in Java's own format. Convert it: "
            "keytool -importkeystore -srckeystore OLD.jks -destkeystore NEW.p12 -deststoretype PKCS12"
        )
    key, own, others = pkcs12.load_key_and_certificates(data, given.get(f"{name}.password", "").encode())
    pem = b"".join(certificate.public_bytes(Encoding.PEM) for certificate in (own, *others) if certificate)
    if key and key_password:
        encryption = serialization.BestAvailableEncryption(key_password.encode())
        pem += key.private_bytes(Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption)
    return pem
