"""SVG as it is written, made into a document that holds only vectors and refers to nothing outside itself."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, ParseError, fromstring, tostring
from xml.parsers.expat import ErrorString

from upturn.envs.draw.rendering import NotDrawn

SVG, XLINK, XML = (f"http://www.w3.org/{name}" for name in ("2000/svg", "1999/xlink", "XML/1998/namespace"))
PROLOGUE = re.compile(r"\A\s*<\?xml[^<>]*>|<!DOCTYPE[^<>\[]*>")
RASTERS = frozenset({"image", "feImage"})
LENGTH = re.compile(r"\s*(\d*\.?\d+)\s*(px|pt|pc|mm|cm|in|)\s*")
PIXELS = {"": 1.0, "px": 1.0, "pt": 96 / 72, "pc": 16.0, "mm": 96 / 25.4, "cm": 96 / 2.54, "in": 96.0}
MOST_DEPTH = 100


def document(codes: Sequence[str], grid: int) -> str:
    """Each is laid over those before it. It is a whole `<svg>`, or bare elements on a square of side `grid`."""
    return _stacked([_layer(_parsed(code), grid, may_embed=False) for code in codes])


def users_document(data: bytes, grid: int) -> str:
    """A file of the user's may declare entities, and hold rasters of its own."""
    try:
        root = fromstring(data.lstrip())
    except (ParseError, ValueError, LookupError) as error:
        raise NotDrawn(f"this is not well-formed XML: {error}") from None
    if root.tag not in ("svg", f"{{{SVG}}}svg"):
        raise NotDrawn("this is not SVG")
    return _stacked([_layer(root, grid, may_embed=True)])


def _parsed(code: str) -> Element:
    try:  # Inside another element, no entity can be declared.
        root = fromstring(f'<svg xmlns="{SVG}" xmlns:xlink="{XLINK}">{PROLOGUE.sub("", code)}</svg>')
    except ParseError as error:
        raise NotDrawn(f"bad SVG in line {error.position[0]}: {ErrorString(error.code)}") from None
    except ValueError:
        raise NotDrawn("bad SVG: it is not valid text") from None
    if not len(root):
        raise NotDrawn("there is no SVG element")
    return root[0] if len(root) == 1 and root[0].tag == f"{{{SVG}}}svg" else root


def _stacked(layers: Sequence[str]) -> str:
    return f'<svg xmlns="{SVG}" width="1000" height="1000">{"".join(layers)}</svg>'


def _layer(root: Element, grid: int, *, may_embed: bool) -> str:
    root.tag, root.tail = "svg", None
    _clean(root, may_embed, 0)
    sides = [LENGTH.fullmatch(root.attrib.pop(name, "")[:40]) for name in ("width", "height")]
    width, height = (float(side[1]) * PIXELS[side[2]] if side else grid for side in sides)
    root.attrib = {"viewBox": f"0 0 {width:g} {height:g}", **root.attrib, "x": "0", "y": "0"}
    return tostring(root, encoding="unicode")


def _clean(element: Element, may_embed: bool, depth: int) -> None:
    """Names lose their namespaces, and what editors keep in namespaces of their own goes."""
    if depth > MOST_DEPTH:
        raise NotDrawn("the elements are nested too deeply")
    if element.tag in RASTERS and not may_embed:
        raise NotDrawn(f"<{element.tag}> is not allowed")
    named = {name.removeprefix(f"{{{XLINK}}}"): value for name, value in element.items()}
    element.attrib = {name: value for name, value in named.items() if name[0] != "{" or name == f"{{{XML}}}space"}
    inside = ("#", "data:") if element.tag in RASTERS else ("#",)
    if element.tag == "a":
        element.attrib.pop("href", None)
    elif not element.get("href", "#").lstrip().startswith(inside):
        raise NotDrawn("an href must name an element of the drawing, as in #id")
    for child in element:
        child.tag = child.tag.removeprefix(f"{{{SVG}}}")
    element[:] = [child for child in element if child.tag[0] != "{" and child.tag not in ("script", "foreignObject")]
    for child in element:
        _clean(child, may_embed, depth + 1)
