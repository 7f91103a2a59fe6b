"""Libraries, and that nothing privileged reaches the policy where it is judged."""

import json
from contextlib import closing
from dataclasses import replace

import pytest

from tests.clumsy import clumsily, step
from tests.doubles import TASK, episode_of, turn_of
from tests.servers import chat_reply, serving
from upturn.credit import Advantages
from upturn.engines.local import LocalSampler
from upturn.errors import InputError
from upturn.evaluation.policies import evaluate
from upturn.export import export
from upturn.libraries import Moment
from upturn.libraries._entries import Entry
from upturn.libraries.known_ways import KnownWays
from upturn.libraries.lessons import Lessons
from upturn.libraries.skills import Skills
from upturn.scores import ScoredGroup
from upturn.store.checkpoints import Checkpoint
from upturn.training import logprobs
from upturn.training.monitor import Monitor

MARKER = "zebra7marker"
TOLD = {"use": "teacher", "hints": ["reference"]}
PLANTED = {
    "a teacher's reference": ("sdpo", {"rl.annotate.teacher.hints": ["reference"]}),
    "a critic's reference": ("sweet_rl", {}),
    "a guide's solution": ("pope", {"rl.explorer.shares": [0.95]}),
    "a critique": ("rltf", {"models.critic": "endpoint"}),
    "a judge's hint": (
        "grpo",
        {
            "models.j": "endpoint",
            "rl.annotate.t": TOLD | {"hints": [{"use": "judged", "model": "j"}]},
            "rl.loss.t.use": "teacher_kl",
        },
    ),
    "a teacher's lessons": ("skill_sd", {"models.w": "endpoint", "rl.library.writer": "w"}),
    "a skill": ("skill0", {"rl.library.folder": "skills"}),
    "a nudge": ("grpo", {"rl.explorer": {"use": "informative_tree", "gain": 99.0, "reflect": MARKER}}),
}


def held_out(loop):
    return [replace(task, split="test", family=f"other {task.id}") for task in loop.tasks]


def examined(loop, folder):
    """The prompts of an evaluation."""
    short = loop.settings.model_copy(
        update={"episode": loop.settings.episode.model_copy(update={"max_reply_tokens": 3})}
    )
    groups = evaluate(short, folder, held_out(loop), loop.runner.assets, label="rl")
    return [loop.runner.renderer.decode(t.prompt_ids) for group in groups for e in group.episodes for t in e.turns]


@pytest.mark.parametrize("what", PLANTED)
def test_a_marker_that_training_sees_never_reaches_evaluation_or_validation(what, bench, tmp_path, monkeypatch):
    (tmp_path / "skills").mkdir()
    (tmp_path / "skills/general.md").write_text(MARKER)
    monkeypatch.chdir(tmp_path)
    recipe, changes = PLANTED[what]
    packed, asked, pack, sample = [], [], logprobs.pack, LocalSampler.sample
    monkeypatch.setattr(logprobs, "pack", lambda episodes, *a, **k: packed.extend(episodes) or pack(episodes, *a, **k))
    with serving(lambda *_: chat_reply(f"Mind the {MARKER}.")) as url:
        endpoint = {"use": "endpoint", "url": url, "model": "m"}
        changes = {key: endpoint if value == "endpoint" else value for key, value in changes.items()}
        loop = bench.loop(bench.settings(recipe, **changes, **{"validation.every": 1}))
        if "reference" in what or "solution" in what:
            loop.tasks = [
                replace(task, reference=f"WITH {MARKER} AS (SELECT 1) {task.reference}") for task in loop.tasks
            ]
        real, decode = loop.runner, loop.runner.renderer.decode
        played = [e for _ in range(2) for group in step(clumsily(loop)).groups for e in group.episodes]
    prompts = [t.prompt_ids for turns in packed for t in turns if "reference" not in what or t.logprobs]
    if "reference" not in what:
        prompts += [turn.prompt_ids for episode in played for turn in episode.turns]
    assert any(MARKER in decode(prompt) for prompt in prompts)

    loop.save(tmp_path / "end")
    loop.runner = replace(real, limits=real.limits.model_copy(update={"max_reply_tokens": 3}))
    monkeypatch.setattr(
        LocalSampler, "sample", lambda own, request: asked.append(request.prompt) or sample(own, request)
    )
    Monitor(loop, held_out(loop), tmp_path / "end", tmp_path / "work")._validate()
    seen = [*map(decode, asked), *examined(loop, tmp_path / "end")]
    assert len(seen) >= 6 and not any(MARKER in prompt for prompt in seen)


def test_lessons_come_from_training_alone_and_go_with_the_checkpoint(bench, tmp_path):
    loop = clumsily(bench.loop(bench.settings("slea_rl", **{"rl.library.similarity": 0.0, "validation.every": 1})))
    loop.tasks = [replace(loop.tasks[0], split="test"), *loop.tasks[1:]]  # As a careless notebook might pass them.
    (monitor := Monitor(loop, [replace(loop.tasks[0], split="test")], bench.folder / "start", tmp_path / "work"))
    with closing(loop.runner.environment):
        monitor.step(lambda: step(loop))
    monitor.save(tmp_path / "end")
    entries = Checkpoint.open(tmp_path / "end").parts["library"]["state"]
    assert entries and {entry["task"] for entry in entries} <= {task.id for task in loop.tasks[1:]}
    assert all("Lesson: <move>" in prompt for prompt in examined(loop, tmp_path / "end"))
    assert not any("Lesson" in prompt for prompt in examined(loop, bench.folder / "start"))
    assert Checkpoint.open(tmp_path / "end").parts["library"]["state"] == entries
    assert "library" in Checkpoint.open(tmp_path / "end/kept").parts
    export(loop.settings, tmp_path / "end", loop.tasks[0], loop.runner.assets, tmp_path / "out")
    assert json.loads((tmp_path / "out/library.json").read_text())["state"] == entries


def test_a_full_library_admits_only_what_beats_its_worst_and_hides_a_tasks_own_lessons(bench):
    from tests.doubles import TASK

    def offered(*scores):
        return [
            Entry(TASK.question, f"score {score}", False, score, "id", "x" if score == 9 else "y") for score in scores
        ]

    library = Lessons(capacity=3, added=2)
    for scores in [(1, 5, 3), (2, 5), (0, 9)]:
        library._admit(offered(*scores))
    assert [entry["score"] for entry in library.state()] == [9, 5, 3]
    assert "score 9" not in library.standing(Moment(TASK, [], "", True))
    assert "score 9" in library.model_copy(update={"reader": "teacher"}).standing(Moment(TASK, [], "", True))


def test_skills_that_harm_go_first_and_in_the_end_all(bench, tmp_path, monkeypatch):
    tags = sorted({tag for task in bench.tasks(bench.settings("skill0"))[0] for tag in task.tags})[:2]
    for name in ("general", *tags):
        (tmp_path / f"{name}.md").write_text(f"About {name}.")
    monkeypatch.setattr(Skills, "_gain", lambda _, tag, context: -1.0 if tag == tags[0] else 0.0)
    loop = clumsily(bench.loop(bench.settings("skill0", **{"rl.library.folder": str(tmp_path), "rl.library.every": 1})))
    shown = [
        {line for g in step(loop).groups for line in g.episodes[0].opening[0]["content"].split("\n") if "About" in line}
        for _ in range(3)
    ]
    assert shown == [{f"About {name}." for name in names} for names in (["general", *tags], ["general", tags[1]], [])]
    (tmp_path / "joins.md").write_text("")
    with pytest.raises(InputError, match="no training task has the tag joins"):
        bench.loop(loop.settings)


def test_a_skills_gain_is_the_difference_that_it_makes(bench):
    from upturn.engines.sampler import Sample
    from upturn.rollout.script import Script

    class Reliant(Script):
        async def __call__(self, play, request):
            if "Skill: for" in play.cue.chat.opening[0]["content"]:
                return await super().__call__(play, request)
            return Sample(play.cue.chat.renderer.write("Hm."))

    loop = bench.loop(bench.settings("skill0"))
    loop.context.runner = replace(loop.runner, sampler=Reliant())
    assert loop.recipe.library._gain(loop.tasks[0].tags[0], loop.context) == 1


def test_breeding_spreads_the_manner_that_earns(bench):
    from tests.groups import group_of

    loop = bench.loop(bench.settings("evoemo", **{"rl.library.population": 12}))
    library, tasks = loop.recipe.library, [replace(loop.tasks[0], id=str(number)) for number in range(40)]

    def share():
        return sum(library.timely(Moment(task, [], "", False)) == "Be firm." for task in tasks) / len(tasks)

    before = share()
    for loop.policy.version in range(20):
        names = [[f"{loop.step}/{task.id}/{n}" for n in range(8)] for task in tasks]
        rewards = [
            [float(library.timely(Moment(task, [], name, True)) == "Be firm.") for name in own]
            for task, own in zip(tasks, names, strict=True)
        ]
        groups = [group_of(own, prefix=f"{loop.step}/{task.id}/") for task, own in zip(tasks, rewards, strict=True)]
        library.learn([Advantages.none(group) for group in groups], loop.context)
    assert share() > before + 0.2


def test_the_planner_is_told_a_way_that_joins_pieces_of_other_tasks_episodes():
    def episode(name, steps, success):
        turns = [
            replace(turn_of(f"{name}/{n}", [1], [2]), message={"content": said}, observation=({"content": seen},))
            for n, (said, seen) in enumerate(steps)
        ]
        return episode_of(name, turns, success=success)

    lost = episode("lost", [("left", "hall"), ("jump", "pit")], False)
    won = episode("won", [("right", "yard"), ("back", "shed"), ("on", "hall"), ("open", "out")], True)
    library, group = KnownWays(), ScoredGroup(TASK, (lost, won), (0.0, 1.0))
    assert library.learn([Advantages.per_episode(group, [-1, 1])], None)["edges"] == 6
    (copy := KnownWays()).restore(json.loads(json.dumps(library.state())))
    other = replace(TASK, family="another")
    assert copy.timely(Moment(other, [], "", False, "planner")).endswith(": left open")
    assert copy.timely(Moment(other, lost.turns, "", False, "planner")) == ""
    assert copy.timely(Moment(TASK, [], "", False, "planner")) == ""
    assert "Lesson: open worked" in copy.timely(Moment(other, lost.turns[:1], "", False))
