from collections import Counter
from itertools import product
from random import Random

import pytest

from tests.envs.promises import assert_keeps_promises
from tests.envs.search.playing import build, jsonl
from upturn.envs.search.matching import contains
from upturn.envs.search.trail import trail_of

NAMES = [
    "".join(parts).title() for parts in product(("ba", "ko", "mi", "su"), ("ran", "vel", "dos"), ("ik", "um", "a"))
]
WORKS = ("barges", "looms", "kilns", "mills", "carts", "bells")
TRADES = [" ".join(pair) for pair in product(("copper", "linen", "salt", "glass", "oak", "tin"), WORKS)]


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    return build(tmp_path_factory.mktemp("generated"), pages=200, walks=150, top_k=1)


@pytest.fixture(scope="module")
def from_documents(tmp_path_factory):
    """A wiki whose pages link by Markdown, by a title in the text, and by `[[ ]]`."""
    folder, rng = tmp_path_factory.mktemp("wiki"), Random(0)
    for number, name in enumerate(NAMES):
        near, rival, partner = rng.sample([other for other in NAMES if other != name], 3)
        (folder / f"{name.lower()}.md").write_text(
            f"# {name}\n\nThe town, known for {TRADES[number]}, lies near "
            f"[{near}]({near.lower()}.md). Its oldest rival is {rival}. It signed a treaty with [[{partner}]]. "
            f"Its market opened in {1700 + 7 * number}."
        )
    return build(tmp_path_factory.mktemp("assets"), source=str(folder), walks=90, top_k=1, blurred_share=0.4)


@pytest.fixture(params=["generated", "from_documents"])
def built(request):
    return request.getfixturevalue(request.param)


def test_the_teacher_succeeds_and_nothing_else_that_is_cheap_does(built):
    assert_keeps_promises(built.environment, built.tasks, built.assets, count=30)


def test_there_are_questions_of_every_length_and_the_teacher_searches_once_a_hop(built):
    assert {tag for task in built.tasks for tag in task.tags} == {"1_hop", "2_hop", "3_hop", "blurred"}
    for task in built.tasks[:30]:
        assert [call.name for call in built.taught(task)[0].calls] == ["search"] * int(task.tags[0][0]) + ["answer"]


def test_no_question_has_a_shortcut(built):
    pages = built.pages
    assert any(reason.startswith("shortcut") for reason in built.found.dropped)
    for task in built.tasks:
        steps = trail_of(task)
        assert not contains(task.question, [task.reference, *(step.page for step in steps[1:])])
        assert contains(task.question, [steps[0].page]) == ("blurred" not in task.tags)
        assert not any(contains(text, [task.reference]) for step in steps[:-1] for text in pages[step.page])
        assert len(steps) == 1 or not steps[-1].is_shown(built.shown("search", task.question))


def test_no_training_walk_passes_through_the_fact_that_a_held_out_task_asks_for(generated):
    held_out = {(s.page, s.quote) for task in generated.tasks if task.split != "train" for s in trail_of(task)[-1:]}
    trained = {(step.page, step.quote) for task in generated.found.split("train") for step in trail_of(task)}
    assert held_out and not held_out & trained


def test_the_seed_decides_the_tasks(generated, tmp_path):
    same, other = (build(tmp_path, pages=200, walks=150, top_k=1, seed=seed).tasks for seed in (0, 1))
    assert same == generated.tasks and not {task.id for task in other} & {task.id for task in same}


def test_an_answer_that_most_pages_share_is_not_asked_for_often(tmp_path):
    texts = [f"It is ruled from Great Hall. Its market opened in {1700 + n}." for n in range(len(NAMES))]
    source = jsonl(tmp_path / "corpus.jsonl", [{"title": n, "text": t} for n, t in zip(NAMES, texts, strict=True)])
    built = build(tmp_path, source=source, hops=[1], blurred_share=0.0)
    assert Counter(task.reference for task in built.tasks)["Great Hall"] == 2 and len(built.tasks) == len(NAMES) + 2


def test_a_clue_blurs_the_other_names_and_dates_of_its_sentence(tmp_path):
    rows = [{"title": "Grey Harbour", "text": "It was filmed in 1987 by Ann Lee for the studio Red Kite."}]
    built = build(tmp_path, source=jsonl(tmp_path / "corpus.jsonl", rows), hops=[1], blurred_share=0.0)
    clues = {task.reference: task.question.split('"')[1] for task in built.tasks}
    assert clues["Ann Lee"] == "It was filmed in [1980s] by ___ for the studio [name]"


def test_code_and_the_rows_of_tables_are_not_asked_about(tmp_path):
    text = "let port = Serial::open(9600)\nspeed; Fast Mode; 400\nThe board is sold by Red Kite."
    built = build(tmp_path, source=jsonl(tmp_path / "corpus.jsonl", [{"title": "Board", "text": text}]), hops=[1])
    assert [task.reference for task in built.tasks] == ["Red Kite"]


def test_a_name_with_no_page_leads_to_another_page_that_mentions_it_only_if_that_has_one_answer(tmp_path):
    def answers(*others):
        first = {"title": "Harbour", "text": "It was designed by Ann Lee."}
        rows = [{"title": title, "text": f"The praise of Ann Lee came in {year}."} for title, year in others]
        noise = [{"title": name, "text": "Some praise of the work came in."} for name in NAMES[:3]]
        source = jsonl(tmp_path / "corpus.jsonl", [first, *rows, *noise])
        shares = {"blurred_share": 0.0, "test_share": 0.01, "validation_share": 0.01}
        tasks = build(tmp_path, source=source, hops=[1, 2], top_k=1, **shares).tasks
        return [task.reference for task in tasks if "2_hop" in task.tags and "Harbour" in task.question]

    assert answers(("Bridge", 1901)) == ["1901"]
    assert answers(("Bridge", 1901), ("Tower", 1902)) == []


def test_a_follow_up_cannot_be_understood_without_the_turns_before_it(tmp_path):
    built = build(tmp_path, pages=100, walks=40, top_k=1, conversation_share=1.0)
    assert {task.tags for task in built.tasks} == {("follow_up",), ("new_topic",)}
    for task in built.tasks:
        (step,), history = trail_of(task), task.input["history"]
        assert not contains(" ".join(history), [task.reference])
        if task.tags == ("follow_up",):
            assert history[-1] == step.page and step.page in task.input["rewrite"] and step.page not in task.question
