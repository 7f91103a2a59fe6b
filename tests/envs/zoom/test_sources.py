"""A user's images and videos, with a table of questions."""

import json

import av
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image as Pillow

from tests.envs.zoom.test_zoom import made, pixels, play
from tests.images.test_reading import BLUE, GREEN, RED, WHITE, turned
from tests.servers import serving
from upturn.errors import InputError
from upturn.tools import ToolCall


def table(folder, *rows, **options):
    (path := folder / "questions.jsonl").write_text(
        "\n".join(json.dumps({"question": "Which?", "answer": "x"} | row) for row in rows)
    )
    return made(folder / "assets", source=str(path), **options)


def write_video(path, colours, rotation=0):
    with av.open(str(path), "w") as file:
        stream = file.add_stream("mpeg4", rate=10, width=64, height=32)
        if rotation:
            stream.set_display_rotation(rotation)
        for colour in colours:
            (picture := Pillow.new("RGB", (64, 32), colour)).paste(WHITE, (32, 0, 64, 32))
            file.mux(stream.encode(av.VideoFrame.from_image(picture)))
        file.mux(stream.encode())


def is_near(found, colour):
    return abs(found - colour).max() < 20


def test_coordinates_on_the_small_view_of_a_rotated_photo_crop_what_was_seen_there(tmp_path):
    (tmp_path / "a.jpg").write_bytes(turned(6, "JPEG"))
    (tmp_path / "copy.jpg").write_bytes(turned(6, "JPEG"))
    rows = [
        {"image": "a.jpg", "box": [36, 2, 60, 14]},
        {"file_name": "copy.jpg", "question": "And?", "box": "0 .5 .5 1"},
    ]
    world, (first, second) = table(tmp_path, *rows, zoom_by="box", grid=None, view_side=16)
    opening, (crop,), _ = play(world, first, ToolCall("zoom", {"box": "9,1,15,3"}))
    assert is_near(pixels(opening[-1]["images"][0])[2, 12], GREEN) and is_near(pixels(crop.images[0]), GREEN)
    assert crop.signals["found"] == 1 and second.reference["evidence"] == [0, 16, 32, 32]
    assert first.family == second.family and len([*(tmp_path / "assets").glob("????????????????")]) == 1
    assert world.environment.source_files() == [tmp_path / name for name in ("questions.jsonl", "a.jpg", "copy.jpg")]
    assert world.environment.ask("And this?", tmp_path / "assets", "a.jpg").input == first.input
    with pytest.raises(InputError, match="no image"):
        world.environment.ask("And this?", tmp_path / "assets", str(tmp_path / "a.jpg"))


def test_a_data_set_with_images_inside_and_choices(tmp_path):
    image = {"bytes": turned(3, "PNG"), "path": "gone.png"}
    rows = [
        {"images": [image], "problem": f"<image>Corner {n}?", "options": ["A. red", "blue"], "answer": own}
        for n, own in enumerate(["B", "Blue", "1"])
    ]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "data.parquet")
    _, tasks = made(tmp_path / "assets", source=str(tmp_path / "data.parquet"))
    assert tasks[0].question == "Corner 0?\nA. red\nB. blue"
    assert [task.reference["answers"] for task in tasks] == [["B", "B. blue", "blue"]] * 3


def test_videos_are_upright_thinned_out_and_found_by_the_moment(tmp_path):
    write_video(tmp_path / "long.mp4", [RED] * 100 + [BLUE] * 4 + [RED] * 24)
    write_video(tmp_path / "phone.mov", [GREEN] * 2, rotation=-90)
    frames = [Pillow.new("RGB", (8, 8), colour) for colour in (RED, GREEN, BLUE)]
    frames[0].save(tmp_path / "loop.gif", save_all=True, append_images=frames[1:], duration=500)
    rows = [{"video": "long.mp4", "moment": 10.2}, {"file": "phone.mov"}, {"video": "loop.gif", "moment": "1,1"}]
    world, (long, phone, loop) = table(tmp_path, *rows)
    assert (long.input["frames"], long.reference["evidence"], loop.reference["evidence"]) == (64, 51, 2)
    assert any(is_near(pixels(image)[16, 8], BLUE) for image in play(world, long)[1][0].images)
    upright = pixels(play(world, phone)[0][-1]["images"][0])
    assert upright.shape == (64, 32, 3) and is_near(upright[8, 16], GREEN)


def test_a_playlist_is_not_followed(tmp_path):
    asked = []
    with serving(lambda *request: asked.append(request) or b"") as url:
        (tmp_path / "list.mp4").write_text(
            f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}/a.ts\n#EXT-X-ENDLIST\n"
        )
        with pytest.raises(InputError, match=r"list\.mp4: the video is damaged"):
            table(tmp_path, {"video": "list.mp4"})
    assert not asked


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"image": "none.png"}, "none.png: there is no such image"),
        ({"image": "cut.jpg"}, "cut.jpg: the image is damaged"),
        ({"video": "none.mp4"}, "none.mp4: the video is damaged or unreadable: No such file"),
        ({"file": "none.TS"}, "none.TS: the video is"),
        ({"image": "https://example.invalid/a.png"}, "is not fetched"),
        ({"image": ["a.jpg", "a.jpg"]}, "about one image"),
        ({"scan": "a.jpg"}, "set env.columns.image"),
        ({"image": "a.jpg", "box": [10, 10, 5, 20]}, "should be left, top, right, bottom in an image of 64 by 32"),
        ({"image": "a.jpg", "choices": ["y", "z"]}, "none of the choices"),
        ({"image": "a.jpg", "choices": ["1", "2", "3"], "answer": 2}, "may be choice B or C"),
        ({"image": "a.jpg", "answer": ""}, "answer is blank"),
    ],
)
def test_a_bad_row_is_named(row, cause, tmp_path):
    (tmp_path / "a.jpg").write_bytes(turned(6, "JPEG"))
    (tmp_path / "cut.jpg").write_bytes(turned(6, "JPEG")[:-60])
    with pytest.raises(InputError, match=f"line 1: .*{cause}"):
        table(tmp_path, row)
