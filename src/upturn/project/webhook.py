"""Tells a webhook of failures and promotions. Its address is often a secret, so it comes from the environment."""

import os
import sys
import time
from typing import Any, Literal

from upturn.errors import without_passwords
from upturn.project import layout

URL_VARIABLE = "UPTURN_WEBHOOK_URL"
WEBHOOK_FORMAT, WAITS = 1, (0, 1, 4)


def notify(event: Literal["failed", "stopped", "promoted", "rolled_back"], message: str, **details: Any) -> None:
    """A webhook that cannot be reached only warns."""
    if not (url := os.environ.get(URL_VARIABLE, "").strip()):
        return
    import httpx

    project, message = layout.project_name(), without_passwords(message)
    # Chat services show `text`, and read angle brackets in it as links and mentions.
    text = f"upturn, {project}: {message}".replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    body = {"format": WEBHOOK_FORMAT, "event": event, "project": project, "message": message, "text": text, **details}
    for wait in WAITS:
        time.sleep(wait)
        try:
            status = httpx.post(url, json=body, timeout=10).status_code
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
            cause = type(error).__name__  # Its text may hold the address.
            continue
        if httpx.codes.is_success(status):
            return
        cause = f"status {status}"
    print(f"Warning: the webhook in {URL_VARIABLE} was not told: {cause}", file=sys.stderr)
