"""A certificate authority for one run, with which the host can answer for any name that the worker connects to."""

import datetime as dt
import ipaddress
import ssl
import tempfile
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

_AUTHORITY_NAME = x509.Name.from_rfc4514_string("CN=functionz stand-in authority")
_SERVER_NAME = x509.Name.from_rfc4514_string("CN=functionz stand-in")
_PEM = serialization.Encoding.PEM
_MAY_SIGN_CERTIFICATES = x509.KeyUsage(
    digital_signature=True,
    key_cert_sign=True,
    crl_sign=False,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    encipher_only=False,
    decipher_only=False,
)


class Authority:
    """Issues certificates. Only one run's worker is told to trust it."""

    def __init__(self) -> None:
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._folder = tempfile.TemporaryDirectory(prefix="functionz-standin-")
        self.certificate = Path(self._folder.name, "authority.pem")
        """The file that the worker must trust."""
        # Since Python 3.13, a client insists on these extensions.
        builder = _builder(_AUTHORITY_NAME, self._key)
        builder = builder.add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        builder = builder.add_extension(_MAY_SIGN_CERTIFICATES, critical=True)
        key_identifier = x509.SubjectKeyIdentifier.from_public_key(self._key.public_key())
        builder = builder.add_extension(key_identifier, critical=False)
        self.certificate.write_bytes(builder.sign(self._key, hashes.SHA256()).public_bytes(_PEM))

    def close(self) -> None:
        """Remove the authority's certificate."""
        self._folder.cleanup()

    def server_context(self, host: str) -> ssl.SSLContext:
        """Return a context with which a server shows a new certificate for the host."""
        key = ec.generate_private_key(ec.SECP256R1())
        builder = _builder(_SERVER_NAME, key)
        builder = builder.add_extension(
            x509.SubjectAlternativeName([_alternative_name(host)]), critical=False
        )
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        certificate = builder.add_extension(issuer, critical=False).sign(self._key, hashes.SHA256())

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        # The module `ssl` loads a key only from a file.
        with tempfile.NamedTemporaryFile(dir=self._folder.name) as file:
            file.write(
                key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
            )
            file.write(certificate.public_bytes(_PEM))
            file.flush()
            context.load_cert_chain(file.name)
        return context


def _builder(subject: x509.Name, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
    now = dt.datetime.now(dt.UTC)
    return x509.CertificateBuilder(
        issuer_name=_AUTHORITY_NAME,
        subject_name=subject,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - dt.timedelta(days=1),
        not_valid_after=now + dt.timedelta(days=1),
    )


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
