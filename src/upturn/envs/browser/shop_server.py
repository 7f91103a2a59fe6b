"""Serves the embedded shop on loopback. The browser knows it by a fixed name, so its port shows nowhere."""

import json
import threading
from contextlib import suppress
from http.cookies import CookieError, SimpleCookie
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from upturn.envs.browser.origins import Origins
from upturn.envs.browser.shop import Line, Shop, html_of
from upturn.envs.browser.site import COOKIE, HEADER
from upturn.processes import HOST

ORIGIN, RESET, CHANGES = "http://shop.test", "/reset", "/changes"
MAX_BODY_BYTES = 2**16


class ShopServer(ThreadingTCPServer):
    daemon_threads, request_queue_size = True, 256

    def __init__(self) -> None:
        super().__init__((HOST, 0), Handler)
        self.shops: dict[str, Shop] = {}  # By episode.
        threading.Thread(target=self.serve_forever, args=(0.1,), name="shop", daemon=True).start()

    @property
    def origins(self) -> Origins:
        return Origins([ORIGIN], {ORIGIN: (HOST, self.server_address[1])})

    def forget(self, episode: str) -> None:
        self.shops.pop(episode, None)

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    server: ShopServer

    def do_GET(self) -> None:
        path, shop = unquote(urlsplit(self.path).path), self._shop()
        if shop and path == CHANGES and HEADER in self.headers:
            self._send(200, json.dumps(shop.changes), "application/json")
        else:
            self._show(shop.page(path) if shop else None)

    def do_POST(self) -> None:
        path, shop = unquote(urlsplit(self.path).path), self._shop()
        try:
            body = self.rfile.read(min(max(int(self.headers.get("Content-Length", 0)), 0), MAX_BODY_BYTES)).decode()
            if path == RESET and HEADER in self.headers:
                self.server.shops[self.headers[HEADER]] = Shop(**json.loads(body))
                self._send(200, "{}", "application/json")
            else:
                self._show(shop.submit(path, dict(parse_qsl(body))) if shop else None)
        except (ValueError, TypeError):
            self._send(400, "Bad request", "text/plain")

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _shop(self) -> Shop | None:
        with suppress(CookieError, KeyError):
            return self.server.shops[SimpleCookie(self.headers.get("Cookie", ""))[COOKIE].value]
        return None

    def _show(self, lines: list[Line] | None) -> None:
        self._send(404 if lines is None else 200, html_of(lines or [Line("Not found")]), "text/html")

    def _send(self, status: int, text: str, kind: str) -> None:
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", f"{kind}; charset=utf-8")
            self.send_header("Content-Length", str(len(body := text.encode())))
            self.end_headers()
            self.wfile.write(body)
