"""The options of the simulated app, its tasks and its episodes."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt

from upturn.parts import Options

Kind = Literal["route", "step", "shift", "point", "box", "drag", "swipe"]


class TaskOptions(Options):
    """Those that change which tasks there are."""

    seed: NonNegativeInt = Field(0, description="of the app and its tasks")
    kinds: Annotated[list[Kind], Field(min_length=1)] = Field(["route"], description="such as [route, point, box]")
    count: int = Field(600, ge=1, le=100_000, description="tasks drawn of each kind; repeats are dropped")
    sections: int = Field(6, ge=3, le=24, description="on the home screen; a sixth each are for validation and test")
    pages: int = Field(8, ge=2, le=12, description="in a menu of the last level; more than 6 need scrolling")
    depth: int = Field(2, ge=2, le=3, description="levels below the home screen")
    layouts: int = Field(6, ge=2, le=100, description="arrangements of each menu")
    looks: int = Field(1, ge=1, le=100, description="colours and shapes")
    interruptions: float = Field(0.0, ge=0, le=1, description="share of the routes on which the user changes the goal")
    fleeting_codes: bool = Field(False, description="a code is not in the question, but flashes up between actions")


class GuiOptions(TaskOptions):
    pixels: int = Field(512, ge=128, le=2048, description="a screenshot's width and height")
    grid: int | None = Field(
        10, ge=10, le=10_000, multiple_of=10, description="coordinates run from 0 to this; null: pixels"
    )
    spare_moves: int = Field(2, ge=0, le=1000, description="on a route, beyond its shortest way")
    recording: bool = Field(False, description="show every distinct frame since the last action, and not the last")
    regions: bool = Field(False, description="add the tool look, which marks a region before a move")
    pointer: bool = Field(False, description="on the way through the app, a click is an offset from a drawn pointer")
