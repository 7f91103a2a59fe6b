"""Where the server may listen, and whom it answers."""

import socket
from collections.abc import Mapping
from ipaddress import ip_address
from secrets import compare_digest
from urllib.parse import urlsplit

from upturn.errors import InputError
from upturn.gateway.calls import Refusal
from upturn.gateway.listening import bound

KEY_VARIABLE = "UPTURN_API_KEY"
SHORTEST_KEY = 16


def listener_for(host: str, port: int, key: str | None) -> socket.socket:
    if not _is_loopback(host) and len(key or "") < SHORTEST_KEY:
        remedy = f"set {KEY_VARIABLE} to a key of {SHORTEST_KEY} characters or more"
        raise InputError(f"--host is {host}, which others could reach; {remedy}")
    try:
        return bound(host, port)
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot listen on {host}, port {port}: {getattr(error, 'strerror', error)}") from None


def admit(key: str | None, given: str, headers: Mapping[str, str]) -> None:
    """With no key, a web page must not get in through the user's browser, by a form or by a name that it rebinds."""
    if key:
        if not compare_digest(given.encode(errors="replace"), key.encode(errors="replace")):
            raise Refusal(401, "the key is wrong or missing", code="invalid_api_key")
        return
    for address in (f"//{headers.get('host', 'localhost')}", headers.get("origin", "//localhost")):
        if not _is_loopback(_host_in(address)):
            raise Refusal(403, f"with no {KEY_VARIABLE}, only requests to and from localhost are answered")


def _host_in(address: str) -> str:
    try:
        return urlsplit(address).hostname or ""
    except ValueError:
        return ""


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
