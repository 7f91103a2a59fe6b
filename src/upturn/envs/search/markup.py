"""The title, text and links of one file of text, Markdown, HTML or PDF."""

import io
import logging
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from upturn.envs.search.passages import MAX_TITLE_CHARS
from upturn.errors import InputError
from upturn.notices import no_warnings
from upturn.store.readers import read_text

MAX_DOCUMENT_BYTES = 2**27
MAX_NUL_SHARE = 0.02
MAX_NODES_IN_A_NAME = 50
NOT_CONTENT = {"script", "style", "template", "noscript", "nav", "footer", "svg", "title"}
BLOCKS = {"p", "div", "br", "hr", "li", "tr", "dt", "dd", "pre", "blockquote", "section", "article", "header"}
BLOCKS |= {"table", "caption", "figcaption", "ul", "ol", "aside", "main", *(f"h{level}" for level in range(1, 7))}
CELLS = ("td", "th")
FULL_LINE_CHARS = 50
NEW_LINE = re.compile(r"\s*(?:[-*•]\s|\d+[.)]\s|[A-Z][\w ]{0,24}:\s|$)")


class Anchor(NamedTuple):
    address: str
    words: str


@dataclass(frozen=True)
class Document:
    title: str  # Empty if the file states none.
    pieces: list[str | Anchor]


def read_document(path: Path) -> Document:
    if path.stat().st_size > MAX_DOCUMENT_BYTES:
        raise InputError(f"{path}: the file is larger than the limit of {MAX_DOCUMENT_BYTES >> 20} MiB for a document")
    try:
        return READERS[path.suffix.lower()](path)
    except ModuleNotFoundError as error:
        raise InputError(f"{path}: reading it needs {error.name}; install upturn's extra [search]") from None


def _text(path: Path) -> str:
    if (text := read_text(path)).count("\0") > MAX_NUL_SHARE * len(text):
        raise InputError(f"{path}: this is not text, whatever its name says")
    return text


def _plain(path: Path) -> Document:
    return Document("", [_unwrapped(_text(path))])


def _unwrapped(text: str) -> str:
    """Join the lines that were broken only for their width."""
    lines = [line.rstrip() for line in text.split("\n")]
    return "".join(
        line + (" " if after[:1].islower() or (len(line) >= FULL_LINE_CHARS and not NEW_LINE.match(after)) else "\n")
        for line, after in zip(lines, [*lines[1:], ""], strict=True)
    )


def _markdown(path: Path) -> Document:
    text, title = _text(path), ""
    if front := re.match(r"\s*---[ \t]*\n([\w-]+:.*?)\n---[ \t]*(?:\n|$)", text, re.DOTALL):
        stated = re.search(r"^title:(.*)", front[1], re.MULTILINE)
        title = stated[1].strip(" \t'\"") if stated else ""
        # The other fields, such as an owner or a date, are facts of the page.
        fields = [line for line in front[1].splitlines() if not line.startswith("title:")]
        text = "\n\n".join([*fields, text[front.end() :]])
    return _from_html(_with_placeholders_as_text(_markdown_parser().render(text)), title)


def _with_placeholders_as_text(html: str) -> str:
    """Prose has such words as <name>. As a tag it would vanish, and a <script> would take the rest of the page."""
    tags = {name.lower() for name in re.findall(r"</([\w-]+)", html)} | BLOCKS | {*CELLS, "wbr"}
    return re.sub(r"<([A-Za-z][\w-]*)>", lambda tag: tag[0] if tag[1].lower() in tags else f"&lt;{tag[1]}&gt;", html)


@cache
def _markdown_parser() -> Any:
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").enable("table")


def _html(path: Path) -> Document:
    from bs4.dammit import EncodingDetector

    raw = path.read_bytes()
    declared = EncodingDetector.find_declared_encoding(raw, is_html=True) or "utf-8"
    # An editor that saves a page as UTF-8 or UTF-16 leaves its old declaration in it.
    if declared.startswith("utf") or b"\0" in raw or raw.decode("utf-8", "ignore").encode() == raw:
        return _from_html(_text(path))
    try:
        text = raw.decode("cp1252" if declared in ("iso-8859-1", "us-ascii") else declared)  # As browsers do.
    except (LookupError, UnicodeDecodeError):
        raise InputError(f"{path}: it is not valid text in {declared:.40}, as it claims; save it as UTF-8") from None
    return _from_html(text)


def _from_html(html: str, title: str = "") -> Document:
    from bs4 import BeautifulSoup
    from bs4.element import NavigableString, Tag

    html = re.sub(r"<!\[(?!CDATA\[)", "<!_", html)  # A comment, as in browsers. Python's parser raises on most of them.
    with no_warnings():  # That the text looks like an address, or like XML.
        soup = BeautifulSoup(html, "html.parser")
    content = soup.main or soup.find(role="main") or soup
    headings = [(_short_text(tag).strip(" ¶"), tag) for tag in (content.h1, soup.h1, soup.title) if tag]
    title = title or next((text for text, _ in headings if text), "")
    heading = next((tag for text, tag in headings if text and text == title), None)
    pieces: list[str | Anchor] = []
    waiting: list[Any] = [content]  # No recursion: unclosed tags nest thousands deep.
    while waiting:
        node = waiting.pop()
        if type(node) is str:
            pieces.append(node)
        elif type(node) is NavigableString:  # Its subclasses are comments and declarations.
            pieces.append(str(node) if _is_preformatted(node) else re.sub(r"\s+", _one_space, node))
        elif isinstance(node, Tag) and node.name not in NOT_CONTENT and node is not heading:
            if node.name == "a" and node.get("href"):  # One that has a whole paragraph in it comes before that.
                pieces.append(Anchor(str(node["href"]), words := _short_text(node)))
                if words:
                    continue
                pieces.append(" ")
            edge = "\n" if node.name in BLOCKS else ""
            inside = node.find_all(recursive=False) if node.name == "tr" else node.contents
            waiting += [edge, *reversed(inside), "; " if _is_a_later_cell(node) else edge]
    return Document(title, pieces)


def _short_text(tag: Any) -> str:
    """Empty if there is more than a title's worth: a tag that is never closed holds the rest of the page."""
    nodes = list(islice(tag.descendants, MAX_NODES_IN_A_NAME + 1))
    text = re.sub(r"\s+", " ", tag.get_text()) if len(nodes) <= MAX_NODES_IN_A_NAME else ""
    return text if len(text) <= MAX_TITLE_CHARS else ""


def _is_a_later_cell(node: Any) -> bool:
    """The parser puts a cell inside the one before it, if that was not closed."""
    return node.name in CELLS and bool(node.parent.name in CELLS or node.find_previous_sibling())


def _is_preformatted(node: Any) -> bool:
    return "pre" in (node.parent.name, getattr(node.parent.parent, "name", None))


def _one_space(found: re.Match[str]) -> str:
    """Notes put "Owner: ..." on a line of its own, and count on its staying there."""
    starts_line = "\n" in found[0] and found.end() < len(found.string) and NEW_LINE.match(found.string, found.end())
    return "\n" if starts_line else " "


def _pdf(path: Path) -> Document:
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.ERROR)
    try:
        reader = PdfReader(io.BytesIO(path.read_bytes()))
        text = "\n".join(page.extract_text() for page in reader.pages)
    except Exception as error:  # pypdf raises many kinds on a damaged file.
        raise InputError(f"{path}: this PDF is damaged or has a password: {error!s:.100}") from None
    text = re.sub(r"[\ufb00-\ufb06]", lambda ligature: unicodedata.normalize("NFKC", ligature[0]), text)
    # The title in a PDF's properties is too often that of a template, so the file's name is used.
    return Document("", [_unwrapped(re.sub(r"(?<=[a-z])-\n(?=[a-z])", "", text))])


READERS: dict[str, Callable[[Path], Document]] = {
    **dict.fromkeys((".txt", ".text", ".rst"), _plain),
    **dict.fromkeys((".md", ".markdown", ".mdx"), _markdown),
    **dict.fromkeys((".html", ".htm", ".xhtml"), _html),
    ".pdf": _pdf,
}
