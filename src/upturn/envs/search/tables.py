"""Rows as passages and as questions: a corpus, HotpotQA and the sets like it, and conversations."""

import html
import re
from collections.abc import Iterator
from typing import Any

from upturn.envs.problems import Problem, Unusable
from upturn.envs.search.corpus import UNTITLED, Corpus, bare
from upturn.envs.search.matching import normalise
from upturn.envs.search.passages import Passage, cut, link, one_line, tidy, title_of, titled
from upturn.envs.search.trail import Step, with_trail
from upturn.errors import InputError
from upturn.hashing import digest
from upturn.store.readers import pick
from upturn.store.sources import Fields, Row

QUOTE_CHARS = 60
CORPUS_FIELDS: Fields = {
    "text": ("passage", "body", "content", "document", "paragraph", "page_content"),
    "contents": (),
    "title": ("wikipedia_title", "name", "heading"),
    "links": ("outlinks",),
    "id": ("_id", "doc_id", "docid", "pid"),
}
QUESTION_FIELDS: Fields = {
    "question": ("query", "problem"),
    "answer": ("golden_answers", "answers", "gold", "reference", "ground_truth", "target"),
    "aliases": ("answer_aliases",),
    "context": ("contexts", "paragraphs", "metadata.context"),
    "supporting_facts": ("metadata.supporting_facts",),
    "history": ("conversation",),
    "rewrite": ("truth_rewrite", "standalone_question"),
    "type": ("metadata.type",),
}
Paragraph = tuple[str, list[str], bool]  # Its title, its sentences, and whether it is marked as supporting.


def passages_of(row: Row, chars: int) -> list[Passage]:
    """Of a row of a corpus, or of the paragraphs that come with a question."""
    passages = [p for title, texts, _ in _paragraphs(row) for p in cut(title, " ".join(texts), chars)]
    if "answer" in row.cells and not {"text", "contents"} & row.cells.keys():
        row.text("question", required=True)
    if "text" in row.cells or not ({"question", "context", "contents"} & row.cells.keys()):
        title, text = row.text("title"), row.text("text", required=True)
    else:
        title, text = (row.text("title"), row.text("contents")) if row.text("title") else titled(row.text("contents"))
    for page in map(title_of, _texts(row.value("links"), row.where, "links", separators=r"[;|\n]")):
        spelt = rf"(?<![\w\[|]){re.escape(page)}(?![\w\]|])"
        text, found = re.subn(spelt, lambda _, page=page: link(page, ""), text, count=1, flags=re.I)  # type: ignore[misc]
        text += "" if found or f"[[{page}" in text else f"\nSee also {link(page, '')}."
    return passages + cut(_title(title, text, "" if title else row.text("id")), text, chars) if text else passages


def problem_of(row: Row, corpus: Corpus) -> Problem:
    question, answers = tidy(row.text("question", required=True)), _answers(row)
    if not question or not answers:
        raise Unusable("no answer" if question else "no question")
    reference, history = answers[0] if len(answers) == 1 else answers, _history(row)
    given = {"history": history, "rewrite": one_line(row.text("rewrite"))}
    kind = row.value("type")
    return Problem(
        question,
        reference,
        {key: value for key, value in given.items() if value} | with_trail(_steps(row, corpus), reference),
        tags=(kind,) if isinstance(kind, str) and re.fullmatch(r"[\w-]{1,30}", kind) else (),
        # All turns of a conversation share a split, since the later ones show the earlier answers.
        family=normalise(history[0] if history else question),
    )


def _title(title: str, text: str, name: str = "") -> str:
    return title_of(html.unescape(title)) or UNTITLED + (title_of(name) or digest(text)[:8])


def _texts(value: Any, where: str, field: str, separators: str = "") -> list[str]:
    items = value if isinstance(value, list) else [value]
    if separators and isinstance(value, str):
        items = re.split(separators, value)
    return [text for item in items if (text := pick({field: item}, where, field))]


def _answers(row: Row) -> list[str]:
    if "answer" not in row.cells:
        row.text("answer", required=True)
    value = row.value("answer")
    if isinstance(value, dict):  # SQuAD has `text`; TriviaQA has `value` and `aliases`; verl has `target`.
        parts = [value[key] for key in ("value", "text", "target", "aliases") if key in value] or [value]
        value = [item for part in parts for item in (part if isinstance(part, list) else [part])]
    items = [item.get("text", item) if isinstance(item, dict) else item for item in _listed(value)]
    items = [("no", "yes")[item] if isinstance(item, bool) else item for item in items]
    answers = _texts(items, row.where, "answer") + _texts(row.value("aliases"), row.where, "aliases", r"[;|\n]")
    return list(dict.fromkeys(filter(None, map(one_line, answers))))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _is_a_conversation(row: Row) -> bool:
    """QReCC and TopiOCQA call the earlier turns `context`."""
    is_plain = all(isinstance(item, str) for item in _listed(row.value("context")))
    return (
        bool({"rewrite", "conversation_no", "turn_no"} & row.cells.keys()) and "history" not in row.cells and is_plain
    )


def _history(row: Row) -> list[str]:
    """The user's and the assistant's words in turn."""
    said = []
    for turn in _listed(row.value("context" if _is_a_conversation(row) else "history")):
        if not isinstance(turn, dict):
            said += _listed(turn)
        elif turn.get("role") != "system":
            said += [turn[key] for key in ("content", "question", "answer") if key in turn] or [turn]
    return [one_line(pick({"history": text}, row.where, "history")) for text in said]


def _paragraphs(row: Row) -> Iterator[Paragraph]:
    if "context" not in row.cells or _is_a_conversation(row):
        return
    context = row.value("context")
    if isinstance(context, dict) and isinstance(context.get("title"), list):  # Hugging Face's layout.
        context = _zipped(context, ("sentences", "content", "text"), row, "context")
    for item in _listed(context):
        match item:
            case str(text):
                title, supports = row.text("title"), False
            case [title, text]:
                supports = False
            case {"paragraph_text": text} | {"text": text} | {"sentences": text} | {"content": text}:
                title, supports = item.get("title"), item.get("is_supporting") is True
            case _:
                raise InputError(f"{row.where}: context should hold [title, sentences] pairs, but has {item!r:.60}")
        texts = [pick({"context": sentence}, row.where, "context") for sentence in _listed(text)]
        yield _title(pick({"title": title}, row.where, "title"), " ".join(texts)), texts, supports


def _zipped(columns: dict[str, Any], seconds: tuple[str, ...], row: Row, field: str) -> list[list[Any]]:
    titles = _listed(columns.get("title"))
    others = next((_listed(columns[key]) for key in seconds if key in columns), [])
    if len(titles) != len(others):
        raise InputError(f"{row.where}: {field} has {len(titles)} titles, but {len(others)} of {seconds[0]}")
    return [list(pair) for pair in zip(titles, others, strict=True)]


def _steps(row: Row, corpus: Corpus) -> list[Step]:
    paragraphs, facts = list(_paragraphs(row)), row.value("supporting_facts")
    sentences = {title: texts for title, texts, _ in paragraphs}
    needed = [(title, texts[0] if texts else "") for title, texts, supports in paragraphs if supports]
    if isinstance(facts, dict):
        facts = _zipped(facts, ("sent_id",), row, "supporting_facts")
    for fact in _listed(facts):
        title, place = fact if isinstance(fact, list) and len(fact) == 2 else (fact, None)
        title = _title(pick({"supporting_facts": title}, row.where, "supporting_facts"), "")
        texts = sentences.get(title, [])  # A few of HotpotQA's numbers are past the end of their paragraph.
        needed.append((title, {str(number): text for number, text in enumerate(texts)}.get(str(place), "")))
    steps = []
    for title, sentence in needed:
        step = Step(title, one_line(sentence)[:QUOTE_CHARS], bare(title))
        steps.append(step if any(map(step.is_in, corpus.pages.get(title, ()))) else Step(title, "", step.query))
    return list(dict.fromkeys(steps))
