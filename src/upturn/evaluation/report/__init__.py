"""The report: one HTML page that needs no other file and makes no request."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from upturn.evaluation.report.charts import Chart
from upturn.evaluation.results import Outcomes, by_tag, compare

FOLDER = Path(__file__).parent


def render(
    title: str,
    metrics: Mapping[str, Any],
    outcomes: Mapping[str, Outcomes],
    charts: Sequence[Chart],
    episodes: Sequence[Mapping[str, Any]],
    played: int,
    params: Mapping[str, str],
    images: Mapping[str, str] | None = None,
) -> str:
    """`episodes` are the rows of the browser, which may be a sample of all that were `played`.

    `images` has the addresses of a `Gallery`.
    """
    pages = Environment(loader=FileSystemLoader(FOLDER), autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    script = (FOLDER / "browser.js").read_text(encoding="utf-8")
    policies = {name: entry for name, entry in metrics.items() if isinstance(entry, dict) and "success" in entry}
    both = {task: outcome for task, outcome in outcomes["rl"].items() if task in outcomes["sft"]}
    page = pages.get_template("page.html").render(
        title=title,
        metrics=metrics,
        policies=policies,
        gains={tag: compare(tagged, outcomes["sft"]) for tag, tagged in by_tag(both).items()},
        charts=charts,
        episodes=episodes,
        images=images or {},
        played=played,
        params=params,
        style=Markup((FOLDER / "style.css").read_text(encoding="utf-8")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return page.encode("utf-8", "replace").decode()
