"""The options of `zoom`: those that decide its tasks, and those that decide how they are played."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from upturn.envs.problems import SourceOptions
from upturn.images.geometry import Grid
from upturn.parts import Nested, Options
from upturn.sandboxes import Sandbox
from upturn.sandboxes.bubblewrap import Bubblewrap

MOST_FRAMES = 64  # Of a video. More are thinned out evenly.


class TaskOptions(SourceOptions):
    synthesis: Literal["boards", "clips", "streams"] = Field("boards", description="boards, clips or streams")
    count: int = Field(160, ge=1, le=100_000, description="of synthesised images or videos")
    plain_share: float = Field(0.0, ge=0, le=1, description="of the questions on boards, which need no zoom")
    first_frames: list[Annotated[int, Field(ge=1, le=MOST_FRAMES)]] = Field(
        [4], min_length=1, description="how many a video opens with; each task draws one of these"
    )


class Rules(Options):
    zoom_by: Literal["tile", "box", "point"] | None = Field("tile", description="tile, box, point, or null for no zoom")
    tiles: int = Field(3, ge=2, le=10, description="along each side; a point's crop is as large as one")
    grid: Grid = 1000
    view_side: int = Field(448, ge=16, le=4096, description="pixels, of the first view")
    crop_side: int = Field(512, ge=16, le=4096, description="pixels, of crops and frames")
    frames_at_once: int = Field(4, ge=1, le=MOST_FRAMES, description="from one call")
    max_zooms: PositiveInt = Field(8, description="calls in one episode")
    must_zoom: bool = Field(False, description="true takes the first reply as a zoom, whatever it says")
    python: bool = Field(False, description="true offers Python on the image")
    sandbox: Annotated[Sandbox, Nested(Sandbox)] = Bubblewrap(python="upturn", megabytes=2048, disk=512)
