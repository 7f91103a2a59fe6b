"""The origins that pages may reach."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple
from urllib.parse import urljoin, urlsplit

from pydantic import AfterValidator

PORTS = {"http": 80, "https": 443}
HOST_NAME = re.compile(r"[a-z0-9_.-]+|[0-9a-f:.]+")
Address = tuple[str, int]


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int

    @classmethod
    def of(cls, url: str) -> "Origin | None":
        """None for other schemes, and for what Python and a browser might read differently."""
        try:
            parts = urlsplit(url)
            host, port = parts.hostname or "", parts.port
        except ValueError:
            return None
        if parts.scheme not in PORTS or not HOST_NAME.fullmatch(host) or "@" in parts.netloc:
            return None
        return cls(parts.scheme, host, PORTS[parts.scheme] if port is None else port)

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}" + ("" if self.port == PORTS[self.scheme] else f":{self.port}")


def _bare_origin(text: str) -> str:
    """The message does not repeat the text, which may hold a password."""
    origin = Origin.of(text)
    if origin is None or not origin.port or urlsplit(text)[2:] not in (("", "", ""), ("/", "", "")):
        raise ValueError("it should be an origin such as http://localhost:8000, with no path, user or wildcard")
    return str(origin)


OriginText = Annotated[str, AfterValidator(_bare_origin)]


@dataclass(frozen=True)
class Origins:
    listed: Sequence[str]  # As `OriginText` spells them. The first is the site.
    served_at: Mapping[str, Address] = field(default_factory=dict)  # Where that is not their own host and port.

    def allows(self, url: str) -> bool:
        return self.address(url) is not None

    def address(self, url: str) -> Address | None:
        """Where to connect for it, if it is allowed."""
        if (origin := Origin.of(url)) is None or str(origin) not in self.listed:
            return None
        return self.served_at.get(str(origin), (origin.host, origin.port))

    def whole(self, place: str) -> str | None:
        """The address of a path on the site, or of a page of any listed origin. None for all else."""
        try:
            url = urljoin(f"{self.listed[0]}/", place)
        except ValueError:
            return None
        return url if self.allows(url) else None

    def short(self, url: str) -> str:
        """A page of the site goes by its path, so that nothing depends on where the site runs."""
        return url.removeprefix(self.listed[0]) if url.startswith(f"{self.listed[0]}/") else url
