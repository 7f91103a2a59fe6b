import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.envs.search.playing import CORPUS, PAGES, QUESTION, build, jsonl, with_corpus
from upturn.envs.search.trail import trail_of
from upturn.errors import InputError

SENTENCES = {title: text.replace(". ", ".| ").split("|") for title, text in PAGES.items()}
HOTPOT = QUESTION | {
    "type": "bridge",
    "context": [list(pair) for pair in SENTENCES.items()],
    "supporting_facts": [["Zoë Marsh", 1], ["Port Elm", 1]],
}
ON_THE_HUB = HOTPOT | {
    "context": {"title": list(SENTENCES), "sentences": list(SENTENCES.values())},
    "supporting_facts": {"title": ["Zoë Marsh", "Port Elm"], "sent_id": [1, 1]},
}
EXPECTED = {title: [text] for title, text in PAGES.items()}


def saved(folder, kind):
    path = folder / f"set.{kind}"
    if kind == "parquet":
        pq.write_table(pa.Table.from_pylist([ON_THE_HUB]), path)
    elif kind == "csv":
        with path.open("w", encoding="cp1252", newline="") as file:
            csv.writer(file, delimiter=";").writerows([[name.title() for name in HOTPOT], HOTPOT.values()])
    elif kind == "jsonl":
        metadata = {key: ON_THE_HUB[key] for key in ("type", "context", "supporting_facts")}
        jsonl(path, [{"question": QUESTION["question"], "golden_answers": ["1821"], "metadata": metadata}])
    else:
        path.write_text(json.dumps([HOTPOT]))
    return str(path)


@pytest.mark.parametrize("kind", ["parquet", "csv", "jsonl"])
def test_every_layout_of_hotpotqa_gives_the_same_task_and_pages(tmp_path, kind):
    original, other = (build(tmp_path, source=saved(tmp_path, name)) for name in ("json", kind))
    assert [(task.id, task.tags) for task in other.tasks] == [(original.tasks[0].id, ("bridge",))]
    assert other.pages == EXPECTED


def test_the_teacher_follows_the_supporting_facts_in_the_order_in_which_it_learns_their_names(tmp_path):
    row = HOTPOT | {"supporting_facts": [["Port Elm", 9], ["Zoë Marsh", 1]]}
    built = build(tmp_path, source=jsonl(tmp_path / "set.jsonl", [row]), top_k=1)
    attempt, won = built.taught(built.tasks[0])
    assert won and [text for call in attempt.calls for text in call.arguments.values()] == [*list(PAGES)[:2], "1821"]


def test_the_teacher_gives_no_answer_that_it_has_not_found(tmp_path):
    built = with_corpus(tmp_path, questions=[{"question": "Who flew Apollo 7?", "answer": "Wally Schirra"}])
    assert [call.name for call in built.taught(built.tasks[0])[0].calls] == ["search"]


def test_musique_marks_its_supporting_paragraphs_and_has_aliases(tmp_path):
    paragraphs = [{"title": t, "paragraph_text": text, "is_supporting": "Elm" in text} for t, text in PAGES.items()]
    row = QUESTION | {"paragraphs": paragraphs, "answer_aliases": ["AD 1821"]}
    (task,) = build(tmp_path, source=jsonl(tmp_path / "set.jsonl", [row])).tasks
    assert task.reference == ["1821", "AD 1821"] and [step.page for step in trail_of(task)] == list(PAGES)[:2]


@pytest.mark.parametrize(
    "row",
    [
        {"question": "Q?", "answers": {"text": ["a", "b"], "answer_start": [0, 3]}},
        {"Query": "Q?", "answer": {"value": "a", "aliases": ["b", "a"]}},
        {"prompt": [{"role": "user", "content": "Q?"}], "reward_model": {"ground_truth": {"target": ["a", "b"]}}},
        {"question": "Q?", "golden_answers": "['a' 'b']"},
    ],
)
def test_the_usual_ways_to_write_several_answers_are_read(tmp_path, row):
    (task,) = with_corpus(tmp_path, questions=[row]).tasks
    assert (task.question, task.reference) == ("Q?", ["a", "b"])


@pytest.mark.parametrize(
    ("rows", "columns"),
    [
        ([{"id": n, "contents": f'"{title}"\n{text}'} for n, (title, text) in enumerate(PAGES.items())], {}),
        ([{"Heading": title, "Body": text} for title, text in PAGES.items()], {}),
        ([{"Titel": title, "Inhalt": text} for title, text in PAGES.items()], {"title": "Titel", "text": "Inhalt"}),
    ],
)
def test_every_layout_of_a_corpus_gives_the_same_pages(tmp_path, rows, columns):
    assert with_corpus(tmp_path, rows, columns=columns).pages == EXPECTED


def test_a_corpus_and_its_questions_can_share_a_folder_with_a_readme(tmp_path):
    (folder := tmp_path / "set").mkdir()
    (folder / "README.md").write_text("About this set.")
    jsonl(folder / "corpus.jsonl", CORPUS), jsonl(folder / "questions.jsonl", [QUESTION])
    built = build(tmp_path, source=str(folder))
    assert built.pages == EXPECTED and [task.reference for task in built.tasks] == ["1821"]


def test_a_column_of_links_becomes_links_in_the_text(tmp_path):
    rows = [{"title": "Ann", "text": "She likes port elm.", "links": "Port Elm; Apollo 7"}, *CORPUS]
    assert with_corpus(tmp_path, rows).pages["Ann"] == ["She likes [[Port Elm]].\nSee also [[Apollo 7]]."]


def test_the_turns_of_a_conversation_are_shown_and_share_a_split(tmp_path):
    first = {"Question": "Where was Zoë Marsh born?", "Answer": "Port Elm", "Context": [], "Rewrite": ""}
    meant = "When was Port Elm founded?"
    second = {"Question": "Its year?", "Answer": 1821, "Context": [first["Question"], "Port Elm"], "Rewrite": meant}
    built = with_corpus(tmp_path, questions=[first, second])
    attempt, won = built.taught(built.tasks[1])
    assert attempt.opening[1]["content"] == "User: Where was Zoë Marsh born?\nAssistant: Port Elm\nUser: Its year?"
    assert won and built.tasks[0].family == built.tasks[1].family
    intents = [built.play(("search", text), task=built.tasks[1])[1].signals["intent"] for text in (meant, "Its year?")]
    assert intents == [1, 0]


def test_rows_with_nothing_in_them_are_counted(tmp_path):
    built = with_corpus(
        tmp_path, [*CORPUS, {"title": "Empty", "text": ""}], [QUESTION, {"question": "Q?", "answer": ""}]
    )
    assert built.found.dropped == {"row with no text": 1, "no answer": 1}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"title": "A", "words": "B"}, "line 1: there is no text.*env.columns.text"),
        ({"frage": "Q?", "answer": "A"}, "line 1: there is no question"),
        ({"question": "Q?", "reply": "A", "text": "B"}, "line 1: there is no answer"),
        (HOTPOT | {"context": [["A", "B", "C"]]}, "line 1: context should hold"),
        (HOTPOT | {"context": {"title": ["A", "B"], "sentences": [["C"]]}}, "line 1: context has 2 titles"),
        ({"title": "A", "text": "nothing to ask about"}, "no question of 1 or 2 or 3 hops"),
    ],
)
def test_a_source_that_cannot_be_used_is_refused_with_its_place_and_the_cause(tmp_path, row, cause):
    with pytest.raises(InputError, match=f"set.jsonl.* {cause}"):
        build(tmp_path, source=jsonl(tmp_path / "set.jsonl", [row]))


def test_the_paragraphs_that_come_with_questions_join_no_corpus_and_no_server(tmp_path, caplog):
    row = QUESTION | {"context": [["Key", ["It is 1821."]]], "passage": "In 1821."}
    assert with_corpus(tmp_path, questions=[row]).pages == EXPECTED and "2 passages" in caplog.text
    unused = {"use": "server", "url": "http://localhost/retrieve"}  # Making the tasks asks it nothing.
    assert not with_corpus(tmp_path, None, [row], retriever=unused).pages
    assert all("Key" in with_corpus(tmp_path, source, [row]).pages for source in (None, [HOTPOT]))


def test_questions_without_a_corpus_are_graded_but_not_searched(tmp_path):
    built = build(tmp_path, source=jsonl(tmp_path / "set.jsonl", [QUESTION]))
    assert built.play(("answer", "1821"))[1].success
    with pytest.raises(InputError, match="no passages"):
        built.shown("search", "elm")
