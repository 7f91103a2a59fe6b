import pytest

from tests.envs.search.playing import build


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return build(tmp_path_factory.mktemp("refine"), job="refine", pages=100, walks=30, hops=[2], top_k=1)


def lines(sign, task, has, lacks):
    return [f"{sign} {' | '.join(fact)}" for fact in task.input[has] if fact not in task.input[lacks]]


@pytest.mark.parametrize(("flaw", "signs"), [("gap", "+"), ("error", "-+"), ("duplicate", "-")])
def test_the_reader_is_right_only_once_the_whole_flaw_is_mended(built, flaw, signs):
    task = next(task for task in built.tasks if flaw in task.tags)
    changes = lines("-", task, "draft", "sound") + lines("+", task, "sound", "draft")
    assert "".join(line[0] for line in changes) == signs
    verdict = built.play(("edit", "\n".join(changes)), task=task)[1]
    assert verdict.success and verdict.signals["gain"] > 0.4 and verdict.signals.keys() <= built.environment.signals
    for partial in ([], [("edit", "\n".join(["+ a | b | c", *changes[1:]]))]):
        verdict = built.play(*partial, task=task)[1]
        assert not verdict.success and verdict.signals["gain"] == 0


def test_storing_many_values_does_not_pass_for_storing_the_right_one(built):
    task = next(task for task in built.tasks if "gap" in task.tags)
    (right,) = lines("+", task, "sound", "draft")
    assert not built.play(("edit", f"{right}\n{right.rpartition('|')[0]}| Other"), task=task)[1].success


@pytest.mark.parametrize("changes", ["", "add it", "+ a | b", "- a | b | c", "+ a | b | c\n" * 21])
def test_a_bad_edit_is_refused_and_the_episode_goes_on(built, changes):
    (seen,), verdict = built.play(("edit", changes))
    assert seen.text.startswith("Error") and not seen.done and verdict.signals["answered"] == 0


def test_the_stored_facts_of_a_subject_can_be_looked_up(built):
    fact = built.tasks[0].input["draft"][0]
    assert " | ".join(fact) in built.shown("facts", fact[0].upper()).splitlines()
