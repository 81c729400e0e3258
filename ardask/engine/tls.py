"""Dask's TLS, where one broken connection does not break the others.

CPython leaves a failed system call in OpenSSL's queue of errors (python/cpython#148594). That queue is the thread's, so
the next read of any other socket fails with it, and a scheduler loses its client because some worker hung up.
"""

import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from distributed import Security


def _empty_the_queue() -> None:
    """Python has no call for this, but does it whenever it raises an SSLError."""
    with suppress(ssl.SSLError):
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers("no such cipher")


def _tidily(call: Callable[..., Any]) -> Callable[..., Any]:
    def tidy(*args: Any, **kwargs: Any) -> Any:
        try:
            return call(*args, **kwargs)
        except OSError as error:
            if not isinstance(error, ssl.SSLError):
                _empty_the_queue()
            raise

    return tidy


class _Socket(ssl.SSLSocket):
    read, send = _tidily(ssl.SSLSocket.read), _tidily(ssl.SSLSocket.send)

    def do_handshake(self, block: bool = False) -> None:
        _tidily(super().do_handshake)(block)
        # It ends well even if the peer has gone before its last message.
        _empty_the_queue()


class Keys(Security):
    def get_connection_args(self, role: str) -> dict[str, Any]:
        return _with_our_sockets(super().get_connection_args(role))

    def get_listen_args(self, role: str) -> dict[str, Any]:
        return _with_our_sockets(super().get_listen_args(role))


def _with_our_sockets(arguments: dict[str, Any]) -> dict[str, Any]:
    arguments["ssl_context"].sslsocket_class = _Socket
    return arguments
