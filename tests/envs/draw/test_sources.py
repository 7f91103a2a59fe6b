import csv
import json
import shutil

import pytest
from PIL import Image as Pillow
from PIL import ImageDraw

from tests.envs.draw.test_episodes import BLUE, RED
from upturn.envs import build_environment
from upturn.envs.attempt import taught_calls
from upturn.errors import InputError
from upturn.images import Image
from upturn.threads import run_to_end

START = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 10 10">'


def save(path, shift=0, size=(90, 60)):
    path.parent.mkdir(parents=True, exist_ok=True)
    picture = Pillow.new("RGB", size, "navy")
    ImageDraw.Draw(picture).circle((20 + shift, 30), 15, "yellow")
    picture.save(path)
    return Image.of(picture)


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source").mkdir()
    return tmp_path / "source"


def read(source, **options):
    environment = build_environment({"name": "draw", "source": str(source), "size": 96, **options})
    return environment, environment.tasks(assets := source.parent / "assets"), assets


def test_a_folder_of_images_is_stored_once_and_played_without_the_source(source):
    for name, shift in {"train/a.png": 0, "train/copy.BMP": 0, "train/test.jpg": 9, "test/c.webp": 30}.items():
        save(source / name, shift)
    Pillow.new("RGB", (9, 9), "red").save(source / "train/flat.png")
    (source / "train/broken.png").write_bytes(b"no")
    (source / "notes.txt").write_text("Pictures, of discs")
    environment, found, assets = read(source)
    assert environment.presets()["smoke"]["sft.demonstrations"] == 0
    shutil.rmtree(source)
    assert found.dropped == {"repeated": 1, "the image is of one colour": 1, "the image cannot be read": 1}
    assert [task.split == "test" for task in found.tasks] == [True, False, False]
    assert len(list(assets.rglob("*.png"))) == 3
    picture = environment.target_of(found.tasks[1], assets).picture()
    assert [picture.getpixel(at) for at in ((48, 5), (90, 48))] == [(255, 255, 255), (0, 0, 128)]
    assert run_to_end(taught_calls(environment.world(assets), found.tasks[1], 60))[1] == []


@pytest.mark.parametrize(("canvas", "calls"), [("replace", 2), ("add", 3)])
def test_an_svg_file_is_its_own_reference(source, canvas, calls):
    editor = 'xmlns:ink="http://example.com/ink" ink:zoom="2" width="40mm" height="20mm"><ink:view/>'
    (source / "a.svg").write_text(f'<?xml version="1.0"?>\r\n{START[:-1]} {editor}{RED}{BLUE}</svg>\r\n', "utf-8-sig")
    environment, found, assets = read(source, canvas=canvas, teacher_slips=0.0)
    assert len(run_to_end(taught_calls(environment.world(assets), found.tasks[0], 60))[1]) == calls
    assert environment.has_teacher
    environment.close()


def test_an_svg_file_may_hold_a_raster_but_not_link_to_one(source):
    for name, address in {"holds": save(source.parent / "a.png").url, "links": "../a.png"}.items():
        (source / f"{name}.svg").write_text(f'{START}<image href="{address}" width="10" height="10"/></svg>')
    _, found, _ = read(source)
    assert [task.reference for task in found.tasks] == [{"code": ""}]
    assert found.dropped == {"the image cannot be read": 1}


def test_a_table_gives_captions_and_code_and_images_that_it_does_not_name_stay(source):
    save(source / "a.png"), save(source / "b.png", 9), save(outside := source.parent / "c.png", 20)
    rows = [["File Name", "Caption", "SVG"], ["a.png", "A moon", ""], ["../c.png", "", RED], ["", "Two", RED + BLUE]]
    with (source / "metadata.csv").open("w", newline="") as file:
        csv.writer(file).writerows([*rows, ["gone.png", "Lost", ""]])
    environment, found, _ = read(source)
    assert [(task.question, task.reference["code"]) for task in found.tasks] == [
        ("A moon", ""),
        ("Draw this.", RED),
        ("Two", RED + BLUE),
        ("Draw this.", ""),
    ]
    assert outside in [file.resolve() for file in environment.source_files()]


def test_sources_with_nothing_to_draw(source):
    with pytest.raises(InputError, match="the folder has no image"):
        read(source)
    (source / "rows.jsonl").write_text(json.dumps({"caption": "A moon", "bild": "a.png"}))
    with pytest.raises(InputError, match=r"rows.jsonl, line 1: there is neither an image nor code"):
        read(source)
