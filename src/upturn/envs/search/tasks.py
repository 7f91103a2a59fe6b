"""From the source to a stored corpus, its index and its tasks."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from upturn.envs.search.cloze import Cloze
from upturn.envs.search.corpus import Corpus
from upturn.envs.search.documents import documents_among, read_documents
from upturn.envs.search.gazetteer import Gazetteer
from upturn.envs.search.graph import Graph
from upturn.envs.search.library import INDEX, NO_PASSAGES
from upturn.envs.search.options import TaskOptions
from upturn.envs.search.passages import Passage
from upturn.envs.search.retrievers import Search
from upturn.envs.search.retrievers.bm25 import Bm25
from upturn.envs.search.synthesis import Synthesis
from upturn.envs.search.tables import CORPUS_FIELDS, QUESTION_FIELDS, passages_of, problem_of
from upturn.errors import InputError
from upturn.store.files import remove
from upturn.store.readers import is_table
from upturn.store.sources import Row, files_in, is_local, read_source
from upturn.tasks import TaskSet

logger = logging.getLogger(__name__)
NAME = "search"
FIELDS = {**QUESTION_FIELDS, **CORPUS_FIELDS}
Files = dict[str, list[Row]]


def build_tasks(options: TaskOptions, assets: Path) -> TaskSet:
    dropped: Counter[str] = Counter()
    gazetteer = None if options.source or options.questions else Gazetteer(options.pages, options.seed)
    corpus, questions = (gazetteer.corpus, {}) if gazetteer else _read(options, dropped)
    if questions and options.job == "refine":
        raise InputError(
            "env.job is refine, whose tasks are synthesised; set env.corpus_only to pass over the questions"
        )
    if not corpus.passages and not questions:
        raise InputError(f"{options.source}: there is no text to search")
    corpus.save(assets)
    remove(assets / INDEX)
    (assets / INDEX).mkdir()
    if corpus.passages or not options.retriever.needs_corpus:
        options.retriever.index(corpus, assets / INDEX)
    else:
        logger.warning("These tasks can be graded but not played: %s.", NO_PASSAGES)
    if questions:
        found = options.imported(NAME, questions, lambda row: problem_of(row, corpus))
        found.dropped += dropped
    else:
        search = _word_search(options, corpus, assets / INDEX)
        graph: Graph = gazetteer or Cloze(corpus, search)
        found = options.synthesised(NAME, Synthesis(options, corpus, graph, search, dropped).problems(), dropped)
        if not found.tasks:
            reasons = ", ".join(f"{count} {reason}" for reason, count in dropped.most_common(3))
            raise InputError(
                f"{options.source or 'env'}: no question of {' or '.join(map(str, options.hops))} hops could be "
                f"synthesised ({reasons}); allow fewer env.hops, or give env.questions"
            )
    found.notes |= {"pages": len(corpus.pages), "passages": len(corpus.passages)}
    return found


def _read(options: TaskOptions, dropped: Counter[str]) -> tuple[Corpus, Files]:
    """Rows with a question may bring passages, too. With `env.questions`, only that file's questions count."""
    passages: list[Passage] = []
    tables: Files = {}
    own: Files = {}
    columns = options.columns
    if options.questions:
        of_corpus = {field: name for field, name in columns.items() if field in CORPUS_FIELDS and options.source}
        own = read_source(options.questions, FIELDS, {f: name for f, name in columns.items() if f not in of_corpus})
        next(row for rows in own.values() for row in rows).text("question", required=True)
        columns = of_corpus
    if source := options.source:
        asked = {file.resolve() for file in _files(options.questions)}
        files = [file for file in _files(source) if file.resolve() not in asked]
        if (documents := documents_among(files)) and not _is_text_table(documents[0], columns):
            passages += read_documents(Path(source), files, options.passage_chars, dropped)
        elif Path(source).is_dir() and not documents and not any(map(is_table, files)):
            raise InputError(f"{source}: the folder has no file of text, Markdown, HTML or PDF, and no table")
        else:
            tables = read_source(source, FIELDS, columns)
    passages += _passages(tables, options, dropped)
    with_questions = {name: rows for name, rows in tables.items() if any("question" in row.cells for row in rows)}
    brought = list(_passages(own, options, dropped))
    if options.retriever.needs_corpus and (with_questions or not passages):
        passages += brought
    elif brought:  # They are the answers' evidence, which the agent is to find in the corpus that the user named.
        logger.warning("env.questions: its %d passages are not searched, as there is a corpus.", len(brought))
    return Corpus(passages), own or ({} if options.corpus_only else with_questions)


def _files(source: str | None) -> list[Path]:
    return files_in(Path(source)) if source and is_local(source) else []


def _is_text_table(file: Path, columns: Mapping[str, str]) -> bool:
    """Excel saves a table as `.txt`. Prose does not begin with a line of column names."""
    if file.suffix.lower() != ".txt":
        return False
    try:
        cells = next(row.cells for rows in read_source(str(file), FIELDS, columns).values() for row in rows)
    except InputError:
        return False
    return {"question", "answer"} <= cells.keys() or {"title", "text"} <= cells.keys()


def _passages(files: Files, options: TaskOptions, dropped: Counter[str]) -> Iterator[Passage]:
    for row in (row for rows in files.values() for row in rows):
        if not (passages := passages_of(row, options.passage_chars)) and "question" not in row.cells:
            dropped["row with no text"] += 1
        yield from passages


def _word_search(options: TaskOptions, corpus: Corpus, index: Path) -> Search:
    """Synthesis always searches by BM25, so that retrievers can be compared on the same tasks."""
    if isinstance(options.retriever, Bm25):
        return options.retriever.open(corpus, index)
    with TemporaryDirectory() as folder:
        Bm25().index(corpus, Path(folder))
        return Bm25().open(corpus, Path(folder))
