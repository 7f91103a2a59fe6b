"""The names, dates and numbers of a sentence, found by their spelling alone, and the sentence with them blurred."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from upturn.envs.search.corpus import WORD, Corpus
from upturn.envs.search.passages import LINK

STOP_WORDS = frozenset(
    """a about after all also although an and another any are as at be because been before between both but by can
    could did do does during each for from had has have he her here him his how however i if in into is it its many
    more most my no not of on one or other our over s see she since so some such than that the their them then there
    these they this those though through to under until us was we were what when where which while who will with
    would you your""".split()  # noqa: SIM905
)
MONTH = "(?:January|February|March|April|May|June|July|August|September|October|November|December)"
YEAR = r"(?:1\d|20)\d\d"
_FIGURE = re.compile(
    rf"(?<![\w.,:/$€£-])(?:(?P<date>(?:{MONTH} \d\d?,?|\d\d? {MONTH},?|{MONTH}) {YEAR}|{YEAR}-\d\d-\d\d)"
    rf"|(?P<year>{YEAR})|(?P<code>[A-Z]{{1,8}}-\d+)"
    r"|(?P<number>[$€£]?\d+(?:[.,:]\d+)*(?:%| (?:million|billion))?))(?![\w/-]|[.,:]\d)"
)
_NAME_WORD = re.compile(r"(?:[A-Z]|Mrs?|Ms|Dr|St|Mt|Jr|Sr)\.(?:[A-Z]\.)*|\w+(?:[-'’&](?!s\b)\w+)*")
_BLUR_OR_WORD = re.compile(r"\[\w+\]|([^\W_]+)")
JOINING = re.compile(r' (?:(?:of|of the|de|da|del|la|van|von|der|du|&) )?|" | "')


class Span(NamedTuple):
    start: int
    end: int
    kind: str  # name, date, year, code or number; or alias, for a link whose words are not its page's title.
    value: str
    link: str | None = None


def spans_of(sentence: str, corpus: Corpus) -> list[Span]:
    """In order, with no overlaps. A longer span wins, so that "York" is no link in "New York Stock Exchange"."""
    links = [Span(*m.span(), "alias" if m[2] else "name", m[1], corpus.find(m[1])) for m in LINK.finditer(sentence)]
    titles = [Span(start, end, "name", sentence[start:end], page) for start, end, page in corpus.mentions(sentence)]
    figures = [Span(*found.span(), str(found.lastgroup), found[0]) for found in _FIGURE.finditer(sentence)]
    # One capital at the start of a sentence says nothing.
    titles = [span for span in titles if span.start or " " in span.value]
    taken, kept = bytearray(len(sentence)), []
    for span in [*links, *sorted([*titles, *figures, *_names(sentence)], key=lambda span: span.start - span.end)]:
        if not any(taken[span.start : span.end]):
            taken[span.start : span.end] = b"\1" * (span.end - span.start)
            kept.append(span)
    return sorted(kept)


def _names(sentence: str) -> Iterator[Span]:
    runs: list[list[re.Match[str]]] = []
    for word in _NAME_WORD.finditer(sentence):
        if word[0][0].isupper() and not _FIGURE.match(sentence, word.start()):
            if runs and JOINING.fullmatch(sentence, runs[-1][-1].end(), word.start()):
                runs[-1].append(word)
            elif word.start() or word[0].lower() not in STOP_WORDS:
                runs.append([word])
    for run in runs:
        start, end = run[0].start(), run[-1].end()
        before, after = sentence[max(start - 8, 0) : start], WORD.match(sentence, end + 1)
        is_first = not WORD.search(before) and start < 8
        # As in "an American film", or "Owner:".
        is_adjective = (
            after and after[0].islower() and after[0] not in STOP_WORDS and re.search(r"\b(an?|\d+) $", before)
        )
        is_label = is_first and sentence[end : end + 1] == ":"
        if not (is_label or (len(run) == 1 and (is_first or is_adjective or run[0][0].lower() in STOP_WORDS))):
            yield Span(start, end, "name", sentence[start:end])


def blur(sentence: str, spans: Sequence[Span], blank: Span) -> tuple[str, str]:
    """What comes before the blank and after it. Names and numbers give way to their kinds, and years to decades."""
    sides, side, start = ["", ""], 0, 0
    for span in spans:
        sides[side] += sentence[start : span.start]
        start = span.end
        if span is blank:
            side = 1
        elif span.kind in ("year", "date") and (year := re.search(YEAR, span.value)):
            sides[side] += f"[{year[0][:3]}0s]"
        else:
            sides[side] += "[name]" if span.kind == "alias" else f"[{span.kind}]"
    return sides[0], sides[1] + sentence[start:]


def content_words(clue: str) -> Iterator[str]:
    """Those that are neither blurred nor mere grammar."""
    return (found[1] for found in _BLUR_OR_WORD.finditer(clue) if found[1] and found[1].lower() not in STOP_WORDS)
