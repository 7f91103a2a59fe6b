"""A folder of documents as passages, with the links between its files kept."""

import logging
import posixpath
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from upturn.envs.search.corpus import key_of
from upturn.envs.search.markup import READERS, Anchor, read_document
from upturn.envs.search.passages import LINK, Passage, cut, link, title_of
from upturn.errors import InputError
from upturn.store.readers import is_table

logger = logging.getLogger(__name__)
PAPERWORK = ("readme", "license", "licence", "notice", "citation")


def documents_among(files: Sequence[Path]) -> list[Path]:
    """A README beside some tables does not make their folder one of documents."""
    documents = [file for file in files if file.suffix.lower() in READERS]
    if not any(map(is_table, files)):
        return documents
    return [file for file in documents if not file.stem.lower().startswith(PAPERWORK)]


def read_documents(source: Path, files: Sequence[Path], chars: int, dropped: Counter[str]) -> Iterator[Passage]:
    """Each file is a page."""
    root = source if source.is_dir() else source.parent
    names = {file: unicodedata.normalize("NFC", file.relative_to(root).as_posix()) for file in files}
    _pass_over([name for file, name in names.items() if file.suffix.lower() not in READERS], "of another kind", dropped)
    try:
        documents = {name: read_document(file) for file, name in names.items() if file.suffix.lower() in READERS}
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}") from None
    titles = _distinct({name: title_of(document.title) or _title_from(name) for name, document in documents.items()})
    by_path = {_stem(name).casefold(): title for name, title in titles.items()}
    by_name = {key_of(PurePosixPath(name).stem): title for name, title in titles.items()}
    by_name |= {key_of(title): title for title in titles.values()}

    def wiki_link(found: re.Match[str]) -> str:
        name = _stem(found[1].partition("#")[0].strip())
        title = by_path.get(name.casefold()) or by_name.get(key_of(name))
        return link(title, found[2] or "") if title else found[0]

    empty = []
    for name, document in documents.items():
        text = "".join(p if isinstance(p, str) else _linked(p, name, by_path) for p in document.pieces)
        if not (passages := cut(titles[name], LINK.sub(wiki_link, text), chars)):
            empty.append(name)
        yield from passages
    _pass_over(empty, "with no text", dropped)


def _linked(anchor: Anchor, name: str, by_path: Mapping[str, str]) -> str:
    """A link that leaves the folder, or stays on its page, keeps only its words."""
    address = unicodedata.normalize("NFC", unquote(re.split(r"[#?]", anchor.address)[0])).replace("\\", "/")
    path = posixpath.normpath(posixpath.join(posixpath.dirname(name), address)).lstrip("/")
    places = [_stem(path).casefold(), posixpath.normpath(f"{path}/index").casefold()] if address else []
    if not (title := next((by_path[place] for place in places if place in by_path), None)):
        return anchor.words
    return " " * anchor.words.startswith(" ") + link(title, anchor.words) + " " * anchor.words.endswith(" ")


def _stem(name: str) -> str:
    """Sites link to `page.html` or to `page` where the file is `page.md`."""
    stem, suffix = posixpath.splitext(name)
    return stem if suffix.lower() in READERS else name


def _title_from(name: str) -> str:
    return title_of(re.sub(r"_|(?<!\d)-|-(?!\d)", " ", PurePosixPath(name).stem)) or title_of(name)


def _distinct(titles: dict[str, str]) -> dict[str, str]:
    counts = Counter(title.casefold() for title in titles.values())
    return {
        name: title if counts[title.casefold()] == 1 else f"{title[:80]} ({title_of(name[-200:])})"
        for name, title in titles.items()
    }


def _pass_over(names: list[str], reason: str, dropped: Counter[str]) -> None:
    if names:
        dropped[f"file {reason}"] += len(names)
        logger.warning("env.source: left out %d of its files, %s, such as %s.", len(names), reason, names[0])
