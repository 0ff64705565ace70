"""HTTP connections that reach only public or allowed addresses, and end at a deadline."""

import socket
import ssl
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any

import httpcore

from maincharacter.errors import UnreadablePhoto

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Python takes these for global, yet clouds serve their metadata there.
_METADATA = (ip_network("168.63.129.16/32"), ip_network("192.0.0.0/24"))
_deadline: ContextVar[float] = ContextVar("deadline")


def is_public(address: str) -> bool:
    """Whether an IP address is on the open internet, also if it is IPv4 wrapped in IPv6."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        inner = IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour
        if inner is None:
            return ip in _GLOBAL_UNICAST and ip.is_global
        ip = inner
    return ip.is_global and not ip.is_multicast and not any(ip in block for block in _METADATA)


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Bounds all waiting of this thread's connections, which a trickle cannot stretch."""
    token = _deadline.set(time.monotonic() + seconds)
    try:
        yield
    except httpcore.TimeoutException:
        raise UnreadablePhoto(f"not fetched within the limit of {seconds:g} s") from None
    finally:
        _deadline.reset(token)


class GuardedNetwork(httpcore.SyncBackend):
    """Connects to the very address that it checked, so a second DNS answer cannot differ.

    `allowed` holds `host` or `host:port` of the servers that may be private.
    """

    def __init__(self, allowed: Collection[str]) -> None:
        self._allowed = {entry.lower() for entry in allowed}

    def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> httpcore.NetworkStream:
        try:
            found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError) as error:
            raise UnreadablePhoto(f"cannot look up {host}: {error}") from error
        *others, last = addresses = [str(entry[4][0]) for entry in found]
        server = host_and_port(host, port)
        if self._allowed.isdisjoint({host, server}) and not all(map(is_public, addresses)):
            raise UnreadablePhoto(
                f"{server} is a private address; if it is yours, add --allow-host {server}"
            )
        for address in others:
            try:
                return _TimedStream(super().connect_tcp(address, port, _time_left()))
            except httpcore.ConnectError:
                continue
        return _TimedStream(super().connect_tcp(last, port, _time_left()))


class _TimedStream(httpcore.NetworkStream):
    def __init__(self, stream: httpcore.NetworkStream) -> None:
        self._stream = stream

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return self._stream.read(max_bytes, _time_left())

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._stream.write(buffer, _time_left())

    def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> httpcore.NetworkStream:
        return _TimedStream(self._stream.start_tls(ssl_context, server_hostname, _time_left()))

    def close(self) -> None:
        self._stream.close()

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)


def _time_left() -> float:
    if (left := _deadline.get() - time.monotonic()) <= 0:
        raise httpcore.TimeoutException
    return left
