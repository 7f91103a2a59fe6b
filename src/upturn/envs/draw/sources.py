"""The user's targets: image and SVG files, and tables that give them captions and reference code."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from upturn.envs.draw.languages import MAX_CODE_CHARS, Language, Svg
from upturn.envs.draw.rendering import NotDrawn, Renderer, fitted
from upturn.envs.draw.similarity import is_blank
from upturn.envs.draw.svg import users_document
from upturn.envs.draw.synthesis import QUESTION
from upturn.envs.problems import Problem, Unusable
from upturn.errors import InputError
from upturn.images import PLACE, Image
from upturn.images.cells import located
from upturn.images.reading import SUFFIXES, read_picture
from upturn.notices import warn_once
from upturn.records import Split
from upturn.store.folders import METADATA, split_named
from upturn.store.images import write_images
from upturn.store.readers import is_table
from upturn.store.sources import Fields, Row, files_in, is_local

FIELDS: Fields = {
    "image": ("file_name", "filename", "file", "path", "image_path", "img", "picture", "target"),
    "caption": ("description", "text", "instruction", "question", "prompt", "title"),
    "code": ("svg", "svg_code", "program", "script", "source_code", "reference"),
}
MAX_SVG_BYTES = 2**24
Rows = dict[str, list[Row]]


def rows_in(source: str, read: Callable[[Fields], Rows]) -> Rows:
    """Those of its tables, and one for each image in it that no table names."""
    if not is_local(source):
        return read(FIELDS)
    files = files_in(root := Path(source))
    images = [file for file in files if file.suffix.lower() in {*SUFFIXES, ".svg"}]
    has_table = any(is_table(file) and not METADATA.fullmatch(file.name) for file in files)
    if root.is_dir() and not (images or has_table):
        raise InputError(f"{source}: the folder has no image, SVG file or table")
    tables = read(FIELDS) if has_table or not images else {}
    named = {file.resolve() for file in files_named(tables)}
    rest = [
        Row(str(file), {"image": file.name}, _split_of(file, root), folder=file.parent)
        for file in images
        if file.resolve() not in named
    ]
    if rest and tables and not named:
        warn_once(f"{source}: no row names one of its images; if a column does, set env.columns.image")
    return tables | ({root.name: rest} if rest else {})


def files_named(tables: Mapping[str, list[Row]]) -> Iterator[Path]:
    for row in (row for rows in tables.values() for row in rows):
        with suppress(InputError, OSError, ValueError):
            if isinstance(file := _image_of(row), Path) and file.is_file():
                yield file


def has_code(row: Row, language: Language) -> bool:
    """An SVG image is its own."""
    with suppress(InputError):
        if isinstance(language, Svg) and (image := _image_of(row)) and _is_svg(image):
            return True
    return bool(row.text("code"))


@dataclass(frozen=True)
class Importer:
    """Makes a problem of a row, and stores its target."""

    assets: Path
    language: Language
    render: Renderer
    render_svg: Renderer
    grid: int

    def __call__(self, row: Row) -> Problem:
        caption, code = row.text("caption").replace(PLACE, ""), row.text("code")
        try:
            target, own_code = self._target(row, code)
        except (InputError, NotDrawn) as error:
            place = f"{row.where}: " if isinstance(error, NotDrawn) else ""
            warn_once(f"{place}{error}; it is left out")
            raise Unusable("the image cannot be read") from None
        if is_blank(target):
            raise Unusable("the image is of one colour")
        write_images(self.assets, [target])
        reference = {"code": self._for_teacher(code or own_code)}
        return Problem(caption or QUESTION, reference, {"image": str(target)}, family=str(target))

    def _target(self, row: Row, code: str) -> tuple[Image, str]:
        """With the code of an SVG file."""
        if (source := _image_of(row)) is None:
            if not code:
                raise Unusable("there is neither an image nor code; if a column has one, set env.columns")
            return self.render(self.language.joined([code])), ""
        where = row.where if str(source) == row.where or isinstance(source, bytes) else f"{row.where}: {source}"
        if not _is_svg(source):
            return fitted(read_picture(source, where), self.render.size), ""
        data = source if isinstance(source, bytes) else _read_svg(source, where)
        target, text = self.render_svg(users_document(data, self.grid)), ""
        with suppress(UnicodeError):
            text = data.decode("utf-8-sig").replace("\r\n", "\n").strip()
        return target, text if isinstance(self.language, Svg) else ""

    def _for_teacher(self, code: str) -> str:
        """Empty if the agent would be refused it."""
        try:
            self.language.joined([code])
        except NotDrawn:
            return ""
        return code if len(code) <= MAX_CODE_CHARS else ""


def _image_of(row: Row) -> Path | bytes | None:
    cell = row.cells.get("image")
    if cell is None or (isinstance(cell, str) and not cell.strip()):
        return None
    if isinstance(cell, str) and cell.lstrip().startswith("<"):
        return cell.encode(errors="replace")
    return located(cell, row.folder, row.where)


def _is_svg(source: Path | bytes) -> bool:
    return source[:200].lstrip().startswith(b"<") if isinstance(source, bytes) else source.suffix.lower() == ".svg"


def _read_svg(source: Path, where: str) -> bytes:
    try:
        if not source.is_file():
            raise InputError(f"{where}: there is no such image file")
        if source.stat().st_size > MAX_SVG_BYTES:
            raise InputError(f"{where}: the file is larger than the limit of {MAX_SVG_BYTES // 2**20} MiB")
        return source.read_bytes()
    except OSError as error:
        raise InputError(f"{where}: cannot be read: {error.strerror}") from None


def _split_of(file: Path, root: Path) -> Split | None:
    """By its folders. A file's own name, such as train.png, says what it shows."""
    return split_named(*reversed(file.relative_to(root).parts[:-1]))
