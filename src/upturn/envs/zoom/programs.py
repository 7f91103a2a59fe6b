"""The policy's Python on an image, in a sandbox."""

from io import BytesIO
from pathlib import Path

from upturn.envs.zoom.media import fitted, original
from upturn.errors import InputError
from upturn.images import Image
from upturn.images.reading import read_picture
from upturn.interpreter import STOPPED, cell_source, printed_by, shown
from upturn.sandboxes import Sandbox
from upturn.tools import Observation

MOST_IMAGES, MOST_CHARACTERS, MOST_STRETCH = 4, 1000, 50
START = f"""
import os
from PIL import Image
os.dup2(2, 1)
saved = []
def show(picture):
    if len(saved) < {MOST_IMAGES}:
        saved.append(f"shown{{len(saved)}}")
        (picture.savefig if hasattr(picture, "savefig") else picture.convert("RGBA").save)(saved[-1], format="png")
image = Image.open("image").copy()
os.remove("image")
Image.Image.show = show
names = new_main()
names.update(image=image, show=show, Image=Image)
sys.exit(0 if run_cell(sys.stdin.read(), names, lambda v: show(v) if isinstance(v, Image.Image) else print(v)) else 1)
"""


def run_on_image(sandbox: Sandbox, side: int, path: Path, code: str) -> Observation:
    """It starts afresh each time. What it shows is scaled down to `side`."""
    original(path).save(file := BytesIO(), "BMP")
    command = ["python", "-u", "-c", cell_source() + START]
    outcome = sandbox.run(command, files={"image": file.getvalue()}, stdin=code, keep=True)
    stopped = STOPPED[outcome.limit] if outcome.limit or outcome.status not in (0, 1) else ""
    try:
        files = [own for n in range(MOST_IMAGES) if not stopped and (own := outcome.files.get(f"shown{n}"))]
        pictures = [fitted(read_picture(own, "what the code shows"), side) for own in files]
        if any(max(own.size) > MOST_STRETCH * min(own.size) for own in pictures):
            raise InputError("what the code shows is too narrow")
    except InputError as error:
        pictures, stopped = [], str(error)
    told = shown(printed_by(outcome), MOST_CHARACTERS, ran=outcome.ok and not stopped, stopped=stopped)
    text = "" if pictures and not outcome.stderr.strip() else told.text
    return Observation(text, signals=told.signals, images=tuple(map(Image.of, pictures)))
