"""Finding the final answer in a text, and reading it if it is a plain number. Nothing here evaluates anything."""

import re
from fractions import Fraction

MAX_CHARS = 20_000  # Of a longer solution, only the end is read.
DIGITS = r"(?:[1-9]\d{0,2}(?:,\d{3}){1,30}|\d{1,100})"
DECIMAL = rf"[-+]?(?:{DIGITS}(?:\.\d{{1,100}})?|\.\d{{1,100}})(?:[eE][-+]?\d{{1,3}})?"
NUMBER = rf"(?<![\w.]){DECIMAL}(?:/\d{{1,100}})?(?!\d)"
BOX = re.compile(r"\\(?:boxed|fbox)(?:\s*\{|\s+([^\s$]+))")
# Elsewhere than on the last line, and before anything but a number, it is a heading in Markdown.
HASHES = re.compile(r"####[ \t]*(?:([^\n#][^\n]*)\Z|([-$\d.,/]+)[ \t]*$)", re.MULTILINE)
STATED = re.compile(r"\banswer(?: is\b:?|:)\s*([^\n]+)\Z", re.IGNORECASE)
FUNCTIONS = "sqrt|sin|cos|tan|cot|sec|csc|log|ln|exp|pi"


def marked(text: str) -> str | None:
    """What is in the last box or after the last `####`, whichever comes later."""
    text = text.strip()[-MAX_CHARS:]
    for mark in sorted([*BOX.finditer(text), *HASHES.finditer(text)], key=lambda mark: -mark.start())[:10]:
        if mark.lastindex:
            return mark[mark.lastindex].strip()
        depth = 1
        for brace in re.finditer(r"\\.|[{}]", rest := text[mark.end() :], re.DOTALL):
            if not (depth := depth + {"{": 1, "}": -1}.get(brace[0], 0)):
                return rest[: brace.start()].strip()
    return None


def final(text: str) -> str:
    """The marked answer, or else what follows "the answer is", or else the whole text."""
    if (found := marked(text)) is None:
        found = text.strip()[-MAX_CHARS:]
        if stated := STATED.search(found, max(found.lower().rfind("answer"), 0)):
            found = stated[1].removesuffix("I hope it is correct.").strip()
    found = re.sub(r"\A\*\*|\*\*\.?\Z|(?<=[^.])\.\Z", "", found).strip()
    wrapped = re.fullmatch(r"\$\$?([^$]+)\$\$?|\\[(\[]((?:(?!\\[(\[]).)+)\\[)\]]", found, re.DOTALL)
    return (wrapped[1] or wrapped[2]).strip() if wrapped else found


def is_prose(text: str) -> bool:
    """Whether it has words outside LaTeX's commands."""
    bare = re.sub(rf"\\(?:text\w*|m\w+|begin|end)\{{[^{{}}]*\}}|\\[A-Za-z]+|\b(?:{FUNCTIONS}|and|or)\b", "", text)
    return " " in text and bool(re.search(r"[^\W\d_]{4}|[^\W\d_]{2} +[^\W\d_]{2}|\bis ", bare))


def plain(text: str) -> str:
    """Without what changes only its looks."""
    text = re.sub(r"\\(?:text\w*|mathrm|mbox)\{([^{}]*)\}", r"\1", text.replace("\N{MINUS SIGN}", "-"))
    text = re.sub(r"\\left|\\right|\\[!,; ]|\\?\$|[€£]", "", text).replace("{,}", ",")
    return " ".join(re.sub(r"\\[dt]frac", r"\\frac", text).split())


def number(text: str, *, reduced: bool = False) -> Fraction | None:
    """Its value, if it is a decimal or a fraction of integers. With `reduced`, one in its lowest terms."""
    text = plain(text)
    if re.fullmatch(DECIMAL, text):
        return Fraction(text.replace(",", ""))
    written = re.sub(r"\\frac\{(-?\d+)\}\{(\d+)\}", r" \1/\2", text).replace("- ", "-").strip()
    if (parts := re.fullmatch(r"(-?\d{1,100}) ?/ ?(\d{1,100})", written)) and int(parts[2]):
        value = Fraction(int(parts[1]), int(parts[2]))
        return None if reduced and value.denominator != int(parts[2]) else value
    return None


def numbers_in(text: str) -> list[str]:
    return re.findall(NUMBER, plain(text))


def result_in(text: str) -> Fraction | None:
    """The number that it comes to: the last in a sentence, or what follows the last `=`. A sum comes to none."""
    if is_prose(text):
        slashed = re.sub(r"\\frac\{(-?\d+)\}\{(\d+)\}", r"\1/\2", plain(text))
        text = (re.findall(rf"{NUMBER}(?: ?(?:[-+*/×]|\\times) ?{NUMBER})*", slashed) or [""])[-1]
    without_unit = re.sub(r"\\(?:text\w*|mathrm|mbox)\{[A-Za-z ]*\}\Z", "", text)
    return number(without_unit.rpartition("=")[2], reduced=True)


def as_latex(text: str) -> str:
    """What Python and SymPy print, such as `2*pi*x**2`, in the spelling that math-verify reads."""
    text = re.sub(r"\*\*(-?\w+(?:\.\d+)?)", r"^{\1}", text).replace("**", "^")
    text = re.sub(rf"(?<![\\\w{{])((?:{FUNCTIONS})(?=\()|pi\b)", r"\\\1", text).replace("π", r"\pi ")
    while (unrooted := re.sub(r"\\sqrt\(([^()]*)\)", r"\\sqrt{\1}", text)) != text:
        text = unrooted
    return re.sub(r"(?<![\\\w])I\b", "i", re.sub(r"(?<![\\\w])oo\b", r"\\infty", text))
