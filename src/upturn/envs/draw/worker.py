"""Runs inside the sandbox, where it is sent as text: answers each line of code with a picture or an error.

Loading matplotlib takes a second, so one sandbox serves many drawings, and must keep nothing of any. The first process
only loads and forks. Its child takes one request, and has a child of its own draw it, which can reach neither their
memory nor their pipes, and can start no process. A drawing that leaves a file behind, or changes the first process's
limits or priority, is the sandbox's last.
"""

import ctypes
import gc
import json
import os
import random
import resource
import select
import sys
import traceback
from base64 import b64encode
from collections.abc import Callable
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from typing import Any

Painter = Callable[[str, int], bytes]
FILE = "<drawing>"
MOST_BYTES = 2**23


def svg_painter() -> Painter:
    from resvg_py import svg_to_bytes

    matplotlib = find_spec("matplotlib")
    if not (matplotlib and matplotlib.origin):
        raise ModuleNotFoundError("No module named 'matplotlib'")
    # Its fonts, and not the system's, so that every machine draws the same text.
    fonts = sorted(map(str, (Path(matplotlib.origin).parent / "mpl-data/fonts/ttf").glob("DejaVu*.ttf")))
    families: dict[str, Any] = {
        f"{kind}_family": "DejaVu Sans" for kind in ("font", "sans_serif", "cursive", "fantasy")
    }
    families |= {"serif_family": "DejaVu Serif", "monospace_family": "DejaVu Sans Mono"}

    def paint(code: str, size: int) -> bytes:
        needed = fonts if "<text" in code else None
        return svg_to_bytes(
            code, width=size, height=size, dpi=96, skip_system_fonts=True, font_files=needed, **families
        )

    return paint


def plot_painter() -> Painter:
    os.environ |= {"MPLBACKEND": "agg", "MPL_IGNORE_SYSTEM_FONTS": "1"}
    import matplotlib.pyplot as plt
    import numpy as np
    from matplotlib.figure import Figure

    plt.rcParams["figure.figsize"] = (3, 3)
    save, kept = Figure.savefig, list[Figure]()
    # Scripts end by showing or saving their figure, and then often close it.
    Figure.savefig = lambda figure, *_, **__: kept.append(figure)  # type: ignore[method-assign]
    plt.savefig = plt.show = lambda *_, **__: kept.append(plt.gcf())

    def paint(code: str, size: int) -> bytes:
        random.seed(0)
        np.random.seed(0)
        try:
            exec(compile(code, FILE, "exec"), {"__name__": "__main__", "plt": plt, "np": np})
        except SystemExit as ending:
            if ending.code:
                raise
        figure, file = plt.gcf() if plt.get_fignums() or not kept else kept[-1], BytesIO()
        plt.rcParams["savefig.bbox"] = None
        save(figure, file, format="png", dpi=(size + 0.01) / max(figure.get_size_inches()))
        return file.getvalue()

    paint("plt.plot([1])", 64)  # What the first figure loads, no later one has to.
    plt.close("all")
    return paint


def draw(paint: Painter, code: str, size: int) -> dict[str, str]:
    try:
        return {"png": b64encode(paint(code, size)).decode()}
    except BaseException as error:  # Such as a panic in Rust.
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == FILE]
        return {"error": f"{type(error).__name__}: {error}"[:300] + (f" (line {lines[-1]})" if lines else "")}


def draw_apart(paint: Painter, code: str, size: int) -> bytes:
    source, sink = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.close(source)
            for stream in range(3):
                os.dup2(os.open(os.devnull, os.O_RDWR), stream)
            resource.setrlimit(resource.RLIMIT_NPROC, (0, 0))
            with os.fdopen(sink, "w") as pipe:
                json.dump(draw(paint, code, size), pipe)
        finally:
            os._exit(0)
    os.close(sink)
    with os.fdopen(source, "rb") as answers:
        answer = answers.read(MOST_BYTES)
    os.waitpid(child, 0)
    return answer


def files() -> list[tuple[Path, int]]:
    """All that a drawing can write to, with the time of its last change."""
    roots = [Path.home(), *([Path("/dev/shm")] if os.environ["HOME"] == "/tmp" else [])]
    found = []
    for folder, inner, names in (entry for root in roots for entry in os.walk(root)):
        inner[:] = [name for name in inner if not Path(folder, name).is_mount()]
        found += [Path(folder, name) for name in ("", *inner, *names)]
    return [(path, path.lstat().st_ctime_ns) for path in sorted(found)]


def state(first: int) -> object:
    limits = Path(f"/proc/{first}/limits")
    return files(), os.getpriority(os.PRIO_PROCESS, first), limits.read_text() if limits.exists() else ""


def serve(language: str) -> None:
    paint = svg_painter() if language == "svg" else plot_painter()
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)  # PR_SET_DUMPABLE: no drawing can reach this memory or these pipes.
    clean = state(first := os.getpid())
    gc.freeze()  # A collection in a child would copy every page.
    sys.stdin.readline()
    print("ready", flush=True)
    while True:
        # The keeper pauses us after each answer. A child that is forked just then can miss the signal to go on.
        select.select([sys.stdin], [], [])
        if (child := os.fork()) == 0:
            status = 1
            try:
                answer = draw_apart(paint, *json.loads(sys.stdin.readline()))
                print("clean" if state(first) == clean else "spoilt", b64encode(answer).decode(), flush=True)
                status = 0
            finally:
                os._exit(status)
        if os.waitpid(child, 0)[1]:
            sys.exit(1)


if __name__ == "__main__":
    serve(sys.argv[1])
