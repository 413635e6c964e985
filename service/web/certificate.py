"""The server's certificate, which is read again when its files are renewed."""

import logging
import os
import ssl
from collections.abc import Callable
from contextlib import suppress

from ...events.errors import QueuewhyError

_UNUSABLE = "--tls-cert and --tls-key are not a certificate and its key, in PEM."
_log = logging.getLogger("queuewhy")


class Context(ssl.SSLContext):
    authorities: str | None = None  # in PEM: those that it takes clients' certificates from


class Certificate:
    """`context` is the one to listen with. It hands each handshake over to the latest certificate.

    Where `authorities` gives a text, a client must have a certificate from one of those that it holds at the time.
    """

    def __init__(
        self, certificate_path: str, key_path: str | None, authorities: Callable[[], str | None] = lambda: None
    ) -> None:
        self._authorities = authorities
        self._certificate_path, self._key_path = certificate_path, key_path
        self._stamps = self._stamp_files()
        try:
            self.context = self._latest = self._load()
        except ssl.SSLError:
            raise QueuewhyError(_UNUSABLE) from None
        self.context.sni_callback = self._on_hello  # It is called whether or not the client names a server.

    def _on_hello(self, connection: ssl.SSLSocket | ssl.SSLObject, _name: str | None, _context: object) -> None:
        with suppress(OSError):  # A file may be missing for the moment in which it is replaced.
            self._renew()
        connection.context = self._latest

    def _renew(self) -> None:
        stamps = self._stamp_files()
        is_renewed, self._stamps = stamps != self._stamps, stamps
        if not is_renewed and self._latest.authorities == self._authorities():
            return
        try:
            self._latest = self._load()
        except OSError:  # Perhaps only one of the two files has been written yet.
            _log.warning("%s The earlier certificate stays in use.", _UNUSABLE)
            return
        if is_renewed:
            _log.info("The renewed certificate is in use.")

    def _stamp_files(self) -> list[tuple[int, int, int]]:
        """Kubernetes renews a mounted Secret by turning a link, which this follows."""
        statuses = (os.stat(path) for path in (self._certificate_path, self._key_path) if path)
        return [(status.st_ino, status.st_size, status.st_ctime_ns) for status in statuses]

    def _load(self) -> Context:
        context = Context(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self._certificate_path, self._key_path, password="")  # Nobody is there to be asked.
        context.authorities = self._authorities()
        if context.authorities is not None:
            context.verify_mode = ssl.CERT_REQUIRED
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # As in Kubernetes, an authority need not be a root.
            context.options |= ssl.OP_NO_TICKET  # A resumed session would skip the verification.
            context.num_tickets = 0
        if context.authorities:
            context.load_verify_locations(cadata=context.authorities)
        return context
