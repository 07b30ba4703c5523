"""Keeping the loss of one TLS peer from breaking the connections to all others.

Python leaves a failed connection's error in OpenSSL's queue, where the next read of any connection
in that thread finds it (python/cpython#148594). So a scheduler that loses a worker would drop its
client too, and the run would end.
"""

import ssl

from tornado.iostream import IOStream, SSLIOStream


def isolate_failures() -> None:
    """From now on, empty that queue whenever one of this process's TLS streams closes."""
    SSLIOStream.close_fd = _close_and_clear  # type: ignore[assignment]


def _close_and_clear(stream: SSLIOStream) -> None:
    IOStream.close_fd(stream)
    # `ssl` empties the queue for each new connection, and offers no other way to.
    ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), True)
