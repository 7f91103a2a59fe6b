"""Addresses of servers. They are stored in params, plans and MLflow, so they must hold no secret."""

import re
from urllib.parse import unquote

SCHEMES = ("postgresql://", "postgres://")
_HAS_SCHEME = re.compile(r"[a-z]:/{1,2}", re.IGNORECASE)  # Making a path of an address leaves one slash.
_SECRET_SETTING = re.compile(r"(password|pwd|secret|client_key|server_key)\s*=", re.IGNORECASE)


def is_server(source: str | None) -> bool:
    return source is not None and source.startswith(SCHEMES)


def without_secret(source: str | None) -> str | None:
    """A validator. Its messages do not repeat the text."""
    if source is None:
        return None
    scheme = _HAS_SCHEME.search(source)
    login = source[scheme.end() :].rpartition("@")[0] if scheme else ""
    if ":" in unquote(login) or _SECRET_SETTING.search(unquote(source)):
        raise ValueError("it must hold no password, since params are stored; set PGPASSWORD or use ~/.pgpass")
    if "://" in source and not is_server(source):
        raise ValueError("an address must be PostgreSQL's, such as postgresql://reader@host:5432/shop")
    return source
