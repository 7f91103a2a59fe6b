"""Small HTTP servers on loopback, for the tests to talk to."""

import json
import os
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def forget_outside_servers():
    """Tests talk only to what they start."""
    prefixes = ("PREFECT_API_", "MLFLOW_TRACKING_", "MLFLOW_REGISTRY_", "MLFLOW_EXPERIMENT_", "UPTURN_WEBHOOK_")
    for name in [name for name in os.environ if name.startswith((*prefixes, "UPTURN_PROJECT", "DVC_ROOT"))]:
        del os.environ[name]


def handler_for(answer):
    """`answer(path, body, headers)` returns a JSON value, or (status, value, headers), or None to hang up."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if (result := answer(self.path, json.loads(sent) if sent else None, self.headers)) is None:
                return
            status, value, headers = result if isinstance(result, tuple) else (200, result, {})
            content = value if isinstance(value, bytes) else json.dumps(value).encode()
            with suppress(ConnectionError):
                self.send_response(status)
                for name, text in {"Content-Length": len(content), **headers}.items():
                    self.send_header(name, str(text))
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else content)

        do_GET = do_HEAD = do_POST = respond

        def log_message(self, *_):
            pass

    return Handler


class Server(ThreadingHTTPServer):
    request_queue_size = 256


@contextmanager
def serving(answer):
    """Yields its address."""
    with Server(("127.0.0.1", 0), handler_for(answer)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def chat_reply(content, calls=()):
    functions = [{"name": name, "arguments": json.dumps(arguments)} for name, arguments in calls]
    message = {"content": content, "tool_calls": [{"id": "x", "type": "function", "function": f} for f in functions]}
    return {"choices": [{"message": message}], "usage": {"prompt_tokens": 7, "completion_tokens": 3}}


@contextmanager
def webhook():
    """Yields its address, and the list of what it is told."""
    told = []
    with serving(lambda path, body, headers: told.append(body) or {}) as url:
        yield f"{url}/secret-path", told
