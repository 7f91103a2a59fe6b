"""Files as a viewer shows them. Chromium is the viewer for the formats that it has."""

import shutil
import struct
import time
import warnings
import zlib
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import numpy as np
import pytest
from PIL import Image as Pillow
from PIL import ImageCms

from upturn.errors import InputError
from upturn.images import Image
from upturn.images.cells import LONGEST_PATH, located
from upturn.images.reading import read_image, read_picture

RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)
T = Pillow.Transpose
# How a camera stores an upright scene under each orientation.
STORED = {2: T.FLIP_LEFT_RIGHT, 3: T.ROTATE_180, 4: T.FLIP_TOP_BOTTOM, 5: T.TRANSPOSE, 6: T.ROTATE_90}
STORED |= {7: T.TRANSVERSE, 8: T.ROTATE_270}


def quarters(mode, *values):
    picture = Pillow.new(mode, (64, 32))
    for place, value in enumerate(values):
        left, top = place % 2 * 32, place // 2 * 16
        picture.paste(Pillow.new(mode, (32, 16), value), (left, top))
    return picture


def saved(picture, kind="PNG", **options):
    picture.save(file := BytesIO(), kind, **options)
    return file.getvalue()


def corners(picture):
    assert picture.size == (64, 32)
    return np.array([picture.getpixel((x, y))[:3] for y in (8, 24) for x in (16, 48)])


def turned(orientation, kind):
    (exif := Pillow.Exif())[0x0112] = orientation
    options = {"JPEG": {"quality": 95}, "WEBP": {"lossless": True}}.get(kind, {})
    return saved(quarters("RGB", RED, GREEN, BLUE, WHITE).transpose(STORED[orientation]), kind, exif=exif, **options)


def png_of(width, height, depth, colour, rows):
    def chunk(name, body):
        return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))

    head = struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", head) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def deep_colour():
    pixels = np.asarray(quarters("RGB", RED, GREEN, BLUE, (64, 64, 64))).astype(">u2") * 257
    return png_of(64, 32, 16, 2, b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels))


def swapped_profile():
    """sRGB, with its red and its blue exchanged."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")


def paletted():
    (picture := quarters("P", 0, 1, 2, 3)).putpalette([*RED, *GREEN, *BLUE, 0, 0, 0])
    return picture


PLAIN, DEEP = [RED, GREEN, BLUE, WHITE], quarters("I;16", 0, 16448, 32896, 65535)
GREYS = [(value,) * 3 for value in (0, 64, 128, 255)]
INKS = quarters("CMYK", (0, 255, 255, 0), (255, 0, 255, 0), (0, 0, 0, 255), (0, 0, 0, 0))
CASES = {
    **{f"jpeg turned {n}": (turned(n, "JPEG"), PLAIN) for n in STORED},
    **{f"{kind.lower()} turned": (turned(6, kind), PLAIN) for kind in ("PNG", "TIFF", "WEBP")},
    "png with alpha": (
        saved(quarters("RGBA", (*RED, 255), (0, 0, 0, 0), (*BLUE, 128), (*GREEN, 0))),
        [RED, WHITE, (127, 127, 255), WHITE],
    ),
    "png grey with alpha": (saved(quarters("LA", (0, 255), (64, 255), (0, 127), (0, 0))), GREYS),
    "png with a clear palette entry": (saved(paletted(), transparency=3), PLAIN),
    "gif with a clear palette entry": (saved(paletted(), "GIF", transparency=3), PLAIN),
    "png with a clear colour": (saved(quarters("RGB", RED, GREEN, BLUE, (1, 2, 3)), transparency=(1, 2, 3)), PLAIN),
    "jpeg in cmyk": (saved(INKS, "JPEG", quality=95), [RED, GREEN, (0, 0, 0), WHITE]),
    "tiff in cmyk": (saved(INKS, "TIFF"), [RED, GREEN, (0, 0, 0), WHITE]),
    "png of 16 bits": (saved(DEEP), GREYS),
    "png of 16 bits with a clear grey": (saved(DEEP, transparency=0), [WHITE, *GREYS[1:]]),
    "png of 16 bits in colour": (deep_colour(), [RED, GREEN, BLUE, (64, 64, 64)]),
    "tiff of 16 bits": (saved(DEEP, "TIFF"), GREYS),
    "pgm of 16 bits": (saved(DEEP, "PPM"), GREYS),
    "tiff of floats": (saved(quarters("F", 0.0, 0.25, 0.5, 1.0), "TIFF"), GREYS),
    "png of one bit": (saved(quarters("1", 0, 1, 0, 1)), [GREYS[0], WHITE] * 2),
    "png with a profile": (saved(quarters("RGB", *PLAIN), icc_profile=swapped_profile()), [BLUE, GREEN, RED, WHITE]),
    "png with a damaged profile": (saved(quarters("RGB", *PLAIN), icc_profile=b"none"), PLAIN),
}


@pytest.mark.parametrize("name", CASES)
def test_it_is_read_as_it_is_meant(name):
    data, expected = CASES[name]
    picture = read_picture(data)
    assert picture.mode == "RGB" and np.abs(corners(picture) - expected).max() <= 4
    assert read_image(data).picture().tobytes() == picture.tobytes()  # Nothing is applied twice.


def test_chromium_shows_the_same():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    files = {name: data for name, (data, _) in CASES.items() if name.startswith(("png", "jpeg", "gif"))}
    tags = "".join(
        f'<img style="display:block" src="data:;base64,{b64encode(own).decode()}">' for own in files.values()
    )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--force-color-profile=srgb"])
        (page := browser.new_page()).set_content(f'<body style="margin:0">{tags}')
        shown = Pillow.open(BytesIO(page.screenshot(full_page=True)))
        browser.close()
    for place, (name, data) in enumerate(files.items()):
        theirs = corners(shown.crop((0, 32 * place, 64, 32 * place + 32)))
        assert np.abs(corners(read_picture(data)) - theirs).max() <= 4, name


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not an image"),
        (b"<svg xmlns='http://www.w3.org/2000/svg'/>", "not an image"),
        (saved(quarters("RGB", *PLAIN), "EPS"), "not an image"),
        (saved(Pillow.effect_noise((64, 64), 50))[:-600], "damaged"),
        (saved(Pillow.effect_noise((64, 64), 50), "JPEG")[:-600], "damaged"),
        (png_of(9000, 9000, 8, 0, b""), "9000 by 9000 pixels, and the limit is 64,000,000"),
        (png_of(100_000, 100_000, 8, 0, b""), "more pixels than the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_corrupt_or_enormous_file_is_refused_by_name(data, cause, tmp_path):
    (path := tmp_path / "photo.png").write_bytes(data)
    with pytest.raises(InputError, match=rf"photo\.png: .*{cause}"):
        read_picture(path)


def test_a_file_that_is_too_large_or_absent_is_not_opened(tmp_path):
    with (tmp_path / "large.png").open("wb") as file:
        file.truncate(2**28 + 1)
    for name, cause in {
        "large.png": "256 MiB",
        "none.png": "no such image",
        "": "no such",
        "x" * 300: "no such",
    }.items():
        with pytest.raises(InputError, match=cause):
            read_picture(tmp_path / name)


def test_a_name_stands_for_the_pixels_whatever_the_file():
    picture = quarters("RGB", *PLAIN)
    first, second = (read_image(saved(picture, kind)) for kind in ("PNG", "BMP"))
    assert first == second != Image.of(picture.rotate(180)) and first.size == first.blanked().size == (64, 32)
    with pytest.raises(InputError, match="has been changed"):
        Image(first, first.blanked().png).picture()


def test_a_cell_holds_or_names_an_image_and_no_address_is_fetched(tmp_path):
    data = saved(Pillow.effect_noise((64, 64), 50))
    (tmp_path / "a").mkdir()
    (path := tmp_path / "a/b.png").write_bytes(data)
    assert [located(cell, tmp_path, "") for cell in (" a/b.png", "a\\b.png", {"path": str(path)})] == [path] * 3
    text = b64encode(data).decode()
    assert all(located(cell, tmp_path, "") == data for cell in (data, {"bytes": data}, text, f"data:;base64,{text}"))
    for cell, cause in (
        ("https://example.invalid/a.png", "not fetched"),
        (3, "expected an image"),
        ("data:,", "data:"),
    ):
        with pytest.raises(InputError, match=cause):
            located(cell, tmp_path, "row 1")


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "WEBP"])
def test_an_icon_in_base64_is_not_taken_for_a_path(kind, tmp_path):
    text = b64encode(data := saved(Pillow.new("RGB", (8, 8), RED), kind)).decode()
    assert len(text) < LONGEST_PATH and located(text, tmp_path, "") == data


def test_reading_in_threads_leaves_the_filters_of_warnings_alone(monkeypatch):
    def slowly(*arguments, open=Pillow.open, **options):
        time.sleep(delays.pop())
        return open(*arguments, **options)

    data, delays, filters = saved(Pillow.new("RGB", (8, 8))), [0.1, 0.05], [*warnings.filters]
    monkeypatch.setattr(Pillow, "open", slowly)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(read_picture, [data] * 2))
    assert warnings.filters == filters
