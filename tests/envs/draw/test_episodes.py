import asyncio
from contextlib import closing
from random import Random
from types import SimpleNamespace

import pytest

from tests.doubles import ScriptedSampler, runner_for
from tests.envs.promises import assert_keeps_promises
from tests.servers import chat_reply, serving
from upturn.adjustments.token_bonus import TokenBonus
from upturn.annotators.render_progress import RenderProgress, _Places
from upturn.credit import Advantages
from upturn.engines.sampler import Sample
from upturn.envs import build_environment
from upturn.envs.attempt import Attempt
from upturn.envs.draw.languages import Matplotlib, Svg
from upturn.errors import InputError
from upturn.recipes import build_recipe
from upturn.records import Task
from upturn.rewards import score
from upturn.scores import ScoredGroup
from upturn.settings import RlSettings
from upturn.tools import ToolCall, speech

RED, BLUE = '<circle cx="2" cy="2" r="2" fill="red"/>', '<rect x="6" y="6" width="3" height="3" fill="blue"/>'
STRAY = '<circle cx="8" cy="2" r="1"/>'
TASK = Task("draw", "train", "Draw this.", {}, {"code": RED + BLUE}, family="two")


def play(environment, *calls, task=TASK):
    async def run():
        async with Attempt(environment.world(None), task) as attempt:
            await attempt.replay(ToolCall("draw", {"code": c}) if isinstance(c, str) else c for c in calls)
            return [seen for _, seen in attempt.history], await attempt.instance.verdict()

    return asyncio.run(run())


def collected(seeing, environment, *codes):
    unsaid = iter([*(f"<draw>{code}</draw>" for code in codes), "<done></done>"])

    class Sampler(ScriptedSampler):
        async def sample(self, request):
            return Sample(seeing.write(next(unsaid)))

    sampler = Sampler(seeing.tokenizer, None)
    runner = runner_for(seeing, sampler, environment=environment, max_turns=9, max_reply_tokens=400, max_tokens=9000)
    return runner, runner.collect([TASK], step=1, size=1, temperature=1.0)[0]


@pytest.mark.parametrize(
    ("options", "count"),
    [({}, 12), ({"synthesis": "masks", "canvas": "add", "parts": 3}, 12), ({"language": "matplotlib"}, 10)],
)
def test_promises(draw, options, count):
    assert_keeps_promises(draw(**options), draw(**options).tasks(None).tasks, None, count, constants=1)


def test_the_teacher_mends_a_wrong_first_try(draw):
    environment = draw(teacher_slips=1.0)
    for task in environment.tasks(None).tasks[:8]:
        (first, second, last), verdict = play(environment, *environment.teacher(task, None, Random(task.id)), task=task)
        assert first.signals["similarity"] < 0.98 and second.signals["improvement"] > 0
        assert last.done and verdict.success and verdict.signals["partial"] == 1


def test_the_last_drawing_that_renders_is_graded(draw):
    (whole, half, broken), verdict = play(draw(), RED + BLUE, RED, "<circle")
    assert not verdict.success and 0.3 < verdict.signals["partial"] == half.signals["similarity"] < 0.7
    assert (verdict.signals["best"], verdict.signals["drawings"], verdict.signals["tool_errors"]) == (1, 3, 1)
    assert half.signals["gain"] < 0 == broken.signals["gain"] and whole.images != half.images and not broken.images


def test_no_detour_earns_more_than_drawing_it_right(draw, seeing):
    rewards = build_recipe(RlSettings(recipe="draw_and_refine")).rewards

    def earned(*codes):
        (found,) = score([collected(seeing, draw(), *codes)[1]], rewards).values()
        return found.reward

    whole, twice = RED + BLUE, f"{RED}{BLUE}</draw><draw>{BLUE}{RED}"
    for detour in [("<g/>", whole), (whole, "<g/>", whole, RED, whole), (twice,)]:
        assert earned(*detour) == pytest.approx(earned(whole), abs=1e-3)
    assert earned(whole) > earned(whole, RED) > earned(RED) > earned("<g/>") == 0


def test_drawings_can_add_up_and_be_limited(draw):
    seen, verdict = play(draw(canvas="add", drawings=3), RED, "<g>", BLUE)
    assert [own.done for own in seen] == [False, False, True] and verdict.success


def test_code_is_found_in_a_reply_or_an_answer_without_a_call(draw):
    whole = f'<svg viewBox="0 0 10 10">{RED}{BLUE}</svg>'
    for call in (speech(f"Here:\n```svg\n{whole}\n```"), speech(f"So: {whole}."), draw().answer(TASK, RED + BLUE)):
        assert play(draw(), call)[1].success
    assert play(draw(), speech("A circle."))[0][0].signals == {"malformed": 1}


def test_a_question_of_ones_own_is_drawn_and_not_graded(draw):
    (seen,), verdict = play(draw(comments=True), RED, task=draw().ask("A red disc", None, None))
    assert seen.images and verdict is None


def test_comments_by_rule(draw):
    seen, _ = play(draw(comments=True), RED, RED + BLUE + STRAY, RED.replace("red", "green") + BLUE, RED + BLUE)
    assert [own.text for own in seen] == [
        "Something is missing at the bottom right.",
        "There is too much at the top right.",
        "The colour is wrong at the top left.",
        "It matches.",
    ]


def test_a_critic_sees_the_target_and_the_drawing():
    asked = []
    with serving(lambda path, body, headers: asked.append(body) or chat_reply("Add a square.")) as url:
        models = {"big": {"use": "endpoint", "url": url, "model": "big"}}
        with closing(build_environment({"name": "draw", "critic": "big", "size": 64}, models)) as environment:
            (seen,), _ = play(environment, RED)
    shown = [part["image_url"]["url"] for part in asked[0]["messages"][1]["content"] if "image_url" in part]
    assert seen.text == "Add a square." and shown[1:] == [seen.images[0].url] != shown[:1]


def test_options_that_do_not_fit(draw):
    with pytest.raises(InputError, match="charts are not drawn in svg"):
        draw(synthesis="charts")


def test_code_is_cut_where_it_can_be_closed():
    start, group = '<svg viewBox="0 0 9 9">', f'<g id="a>b">{RED}{BLUE}</g>'
    assert [cut.closing for cut in Svg(10).cuts(f"{start}{group}</svg>")] == ["</g></svg>", "</g></svg>", "</svg>", ""]
    assert Svg(10).parts(f"{start}{group}{STRAY}</svg>", 5) == [f"{start}{group}</svg>", f"{start}{STRAY}</svg>"]
    assert Svg(10).parts(RED + BLUE + STRAY, 2) == [RED, BLUE + STRAY]
    statements = ["a = [\n  1,\n]", "if a:\n\n  f()\nelse:\n  g()", "h()"]
    assert Matplotlib().parts("\n\n".join(statements), 9) == statements


@pytest.mark.parametrize("canvas", ["replace", "add"])
def test_each_element_is_credited_with_the_change_that_it_makes(draw, seeing, canvas):
    runner, group = collected(seeing, draw(canvas=canvas), RED, STRAY + BLUE)
    (scored,) = RenderProgress()([ScoredGroup(TASK, group.episodes, (0.0,))], SimpleNamespace(runner=runner))
    (credited,) = TokenBonus()([Advantages.per_episode(scored, [0.0])])
    (episode,) = group.episodes
    first, second, last = credited.by_episode[episode.id]

    def text(turn, row, sign):
        return runner.renderer.decode(tuple(i for i, v in zip(turn.sampled_ids, row, strict=True) if v * sign > 0))

    assert RED in text(episode.turns[0], first, 1) and "draw" not in text(episode.turns[0], first, 1)
    assert max(first) == episode.turns[0].signals["gain"] and not any(last)
    assert BLUE[1:] in text(episode.turns[1], second, 1)
    if canvas == "add":
        assert STRAY[:-2] in text(episode.turns[1], second, -1)
        assert min(second) + max(second) == pytest.approx(episode.turns[1].signals["gain"])


def test_a_stretch_is_found_in_a_native_call_and_not_in_the_reasoning(seeing):
    spelt = RED.replace('"', '\\"')
    places = _Places(seeing, ids := seeing.encode(f'<think>{RED}</think>{{"code": "{spelt}"}}'))
    places.enter(RED)
    assert spelt in seeing.decode(tuple(ids[place] for place in places.tokens_of(RED)))
