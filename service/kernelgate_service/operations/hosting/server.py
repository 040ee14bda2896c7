"""Serving HTTP on a thread, so that the main thread decides the order in which things stop."""

import asyncio
import gc
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import httpx
import uvicorn
from fastapi import FastAPI
from sqlalchemy.orm import configure_mappers

from kernelgate_service.core.errors import SetupError

_EVERY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def bind(host: str, port: int) -> socket.socket:
    """Connections wait in its backlog until `serving` starts."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        reason = (error.strerror or "").partition(" (")[0]
        raise SetupError(f"cannot listen on {host}:{port}: {reason}") from None
    # Inherited by each connection. Without it a small answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def local_url(listener: socket.socket) -> str:
    """How this machine reaches it."""
    host, port = listener.getsockname()[:2]
    return _url("http", _EVERY_ADDRESS.get(host, host), port)


def outside_url(listener: socket.socket, scheme: str = "http") -> str:
    """A guess at how people reach it. It is a loopback address only if nothing else is bound."""
    host, port = listener.getsockname()[:2]
    return _url(scheme, socket.gethostname() if host in _EVERY_ADDRESS else host, port)


def _url(scheme: str, host: str, port: int) -> str:
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"


@contextmanager
def serving(
    app: FastAPI, listener: socket.socket, tls: tuple[str, str] | None = None
) -> Iterator[None]:
    """`tls` is a certificate file and its key file."""
    certificate, key = tls or (None, None)
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        ws="none",
        timeout_keep_alive=75,
        timeout_graceful_shutdown=2,
        ssl_certfile=certificate,
        ssl_keyfile=key,
    )
    try:
        config.load()
    except OSError as error:
        raise SetupError(f"cannot use the TLS certificate and key: {error}") from None
    asyncio.run(_warm_up(app))
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
    thread.start()
    try:
        while not server.started:
            thread.join(0.01)
            if not thread.is_alive():
                raise SetupError("the HTTP server did not start")
        share_the_interpreter()
        yield
    finally:
        server.should_exit = True
        thread.join(10)


def share_the_interpreter() -> None:
    """Call it once the process has started."""
    # A request gives up the interpreter dozens of times, and by default waits 5 ms each time for
    # a busy task to hand it back.
    sys.setswitchinterval(0.0002)
    gc.freeze()  # Each full collection would walk every imported module, for some 150 ms.
    gc.set_threshold(20_000)  # At 700, reading a large report collects thousands of times.


async def _warm_up(app: FastAPI) -> None:
    """FastAPI builds routes, and SQLAlchemy mappers, on first use. No request should wait."""
    configure_mappers()
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app, False)) as client:
        await client.options("http://localhost/no/such/route")


def stop_signal() -> threading.Event:
    """Set by SIGTERM or SIGINT."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    return stop
