from dataclasses import replace
from math import exp
from types import SimpleNamespace

import pytest
import torch
from transformers.modeling_utils import local_torch_dtype

from tests.clumsy import clumsily, step
from tests.doubles import nudge, plain_logprobs, relative_error, sample_groups, take_gradient
from tests.groups import by_token, group_of, near
from upturn.adjustments.teacher_gap import TeacherGap
from upturn.adjustments.teacher_scores import TeacherScores
from upturn.annotators.teacher import Teacher
from upturn.annotators.thought_cost import ThoughtCost
from upturn.credit import Advantages, credited_episodes
from upturn.distillation.mentors.merged import Merged
from upturn.distillation.mentors.trailing import Trailing
from upturn.errors import InputError
from upturn.scores import ScoredGroup
from upturn.settings import RlSettings
from upturn.training.losses import Tokens
from upturn.training.losses.divergence import Divergence
from upturn.training.losses.teacher_kl import TeacherKl
from upturn.training.trainer import Trainer


def distribution(model, turn):
    ids = torch.tensor([turn.prompt_ids + turn.sampled_ids])
    return (model(input_ids=ids).logits[0, len(turn.prompt_ids) - 1 : -1] / turn.temperature).softmax(-1)


@pytest.mark.parametrize(("alpha", "top_of"), [(0.0, "teacher"), (0.3, "policy"), (1.0, "policy")])
def test_the_divergence_has_the_gradient_of_its_definition(make_policy, alpha, top_of):
    policy, other = make_policy(pass_tokens=40), nudge(make_policy(), 0.2, seed=5)
    groups = sample_groups(policy, temperature=1.3)
    losses = []
    for turn in (turn for group in groups for episode in group.episodes for turn in episode.turns):
        own, taught = distribution(policy.module, turn), distribution(other.module, turn).detach()
        ids = (own if top_of == "policy" else taught).topk(5).indices
        p, q = (torch.cat([top := d.gather(1, ids), 1 - top.sum(1, keepdim=True)], 1) for d in (own, taught))
        m = (1 - alpha) * p + alpha * q
        sides = {0.0: [(1, q, p)], 1.0: [(1, p, q)]}.get(alpha, [(1 - alpha, p, m), (alpha, q, m)])
        losses.append(sum(weight * (a * (a / b).log()).sum(1) for weight, a, b in sides))
    torch.cat(losses).mean().backward()
    expected = take_gradient(policy)

    teacher = Teacher(weights=Trailing(), top=5, top_of=top_of)
    teacher.prepare(SimpleNamespace(policy=other))
    scored = [ScoredGroup(group.task, group.episodes, (0.0,) * 4) for group in groups]
    annotated = teacher(scored, SimpleNamespace(policy=policy, needs={"teacher_top"}))
    entries = credited_episodes([Advantages.per_episode(group, group.rewards) for group in annotated])
    with local_torch_dtype(torch.bfloat16):  # As while another thread loads such a model, which must change nothing.
        Trainer(policy, {"t": Divergence(alpha=alpha, reduce="token")}, RlSettings()).accumulate(entries)
    assert relative_error(take_gradient(policy), expected) < 1e-3


def test_skill_sds_loss_has_the_reverse_kls_gradient_on_average():
    logits, taught = torch.tensor([0.3, -1.0, 2.0], requires_grad=True), torch.tensor([1.0, 0.5, -1.0]).log_softmax(0)
    own, zeros = logits.log_softmax(0), torch.zeros(3)
    loss, _ = TeacherKl()(Tokens(own, own.detach(), zeros, zeros, zeros, zeros, teacher_logprobs=taught))
    (found,) = torch.autograd.grad((own.exp().detach() * loss).sum(), logits, retain_graph=True)
    assert found.tolist() == pytest.approx(
        torch.autograd.grad((own.exp() * (own - taught)).sum(), logits)[0].tolist(), abs=1e-6
    )


def taught_as(rewards, scores):
    group = group_of(rewards, sizes=[[2]] * len(rewards), columns={"teacher_logprobs": [[row] for row in scores]})
    return Advantages.per_episode(group, rewards)


def test_openclaws_advantage_adds_the_gap_where_there_was_a_hint():
    assert by_token(TeacherGap()([taught_as([1.0, -1.0], [[-0.5, -3.0], []])])[0]) == near([1.5, -1], [-1, -1])


def test_adrs_gates_its_term_and_leaves_groups_that_agree_alone():
    mixed, equal = taught_as([1.0, 0.0], [[-1.0, -3.0], [-5.0, -3.0]]), taught_as([1.0, 1.0], [[-2.0, -4.0]] * 2)
    sure = 1 / (1 + exp(-1))
    term = 0.1 / (1 + exp(-2 * (sure - (1 - sure)))) / (4 / 3) ** 0.5
    changed, unchanged = TeacherScores(weight=0.1)([mixed, equal])
    assert by_token(changed) == near([1 + term, 1 - term], [-term, term]) and unchanged == equal
    assert by_token(TeacherScores(weight=9.0)([mixed])[0]) == near([1.2, 0.8], [-0.2, 0.2])


def test_gtr_charges_for_thoughts_alone():
    group = group_of([0.0], sizes=[[4]], columns={"teacher_logprobs": [[[-3.0, 0.0, -99.0, -50.0]]]})
    (episode,) = group.episodes
    spanned = replace(episode, turns=(replace(episode.turns[0], spans={"subgoal": (0, 3)}),))
    context = SimpleNamespace(runner=SimpleNamespace(renderer=SimpleNamespace(decode=str)))
    assert ThoughtCost()([replace(group, episodes=(spanned,))], context)[0].rewards == pytest.approx(
        [-(2 + 0 + 10) / 3]
    )


def test_a_trailing_and_a_merged_teacher_follow_the_policy(make_policy):
    policy = make_policy()
    start = policy.copy_of_weights()
    context, name = SimpleNamespace(policy=policy, start_weights=start), next(iter(start))
    mentors = [Trailing(rate=0.5), Trailing(rate=1.0, every=2), Merged(keep=3, every=1, density=1.0)]
    for mentor in mentors:
        mentor.prepare(context)
    for change in (1.0, -2.0, 4.0):
        policy.version += 1
        for key, weight in policy.weights().items():
            weight.data = (start[key] + change).to(weight.device)
        for mentor in mentors:
            mentor.after_update(context)
    for mentor, expected in zip(mentors, [1.625, -2.0, 2.5], strict=True):
        with mentor.teaching(context) as teacher:
            assert torch.allclose(teacher.weights()[name].cpu() - start[name], torch.tensor(expected), atol=1e-5)


def test_a_larger_teacher_alone_draws_the_policy_to_it(bench, model_folder):
    larger = {
        "use": "local",
        "model": str(model_folder("qwen3", num_hidden_layers=3, hidden_size=48)),
        "precision": "fp32",
    }
    loop = bench.loop(bench.settings("distill", **{"models.teacher": larger, "episode.max_reply_tokens": 8}))
    groups = loop.collect()
    first, *_, last = (step(loop, groups).metrics["teacher_divergence"] for _ in range(8))
    assert last < 0.9 * first


def test_a_teacher_with_another_vocabulary_is_refused(bench, model_folder):
    other = {"use": "local", "model": str(model_folder("llama", "qwen2_5"))}
    with pytest.raises(InputError, match="another vocabulary"):
        step(bench.loop(bench.settings("distill", **{"models.teacher": other, "episode.max_reply_tokens": 2})))


def test_a_hint_is_in_the_teachers_prompt_and_a_turn_with_none_is_left_out(bench):
    loop = clumsily(bench.loop(bench.settings("sdpo", **{"rl.annotate.teacher.hints": ["errors"]})))
    renderer, start = loop.runner.renderer, loop.policy.copy_of_weights()
    taken = step(loop)
    group = next(own.group for own in taken.advantages if own.group.task is loop.tasks[0])
    clean, stumbling = (group.episodes[number].turns[0] for number in (0, 1))
    assert group.columns["teacher_logprobs"][clean.id] == ()
    told = renderer.told(stumbling.prompt_ids, f"An earlier attempt was told:\n{stumbling.observation[0]['content']}")
    assert renderer.decode(told).endswith("</schema><|im_end|>\n<|im_start|>assistant\n")
    with torch.no_grad(), loop.policy.holding(start):
        expected = plain_logprobs(loop.policy.module, replace(stumbling, prompt_ids=told)).tolist()
    assert group.columns["teacher_logprobs"][stumbling.id] == pytest.approx(expected, abs=1e-4)
    taught = [values for own in taken.advantages for values in own.group.columns["teacher_logprobs"].values()]
    assert taken.metrics["tokens/trained"] == sum(map(len, taught)) < taken.metrics["tokens/sampled"]


def test_ghd_distils_only_where_the_teacher_would_write_the_correction(make_policy):
    policy = make_policy()
    (greedy,), (drawn,) = (sample_groups(policy, tasks=1, size=6, turns=1, temperature=t) for t in (0.0, 1.0))
    right, episodes = greedy.episodes[0].turns[0].sampled_ids, []
    for episode, ids in zip(drawn.episodes, [right, (*right[:-1], right[-1] + 1), None], strict=False):
        (turn,) = episode.turns
        patch = [replace(turn, id=f"{turn.id}+", parent=turn.id, sampled_ids=ids, given=True)] if ids else []
        episodes.append(replace(episode, turns=(turn, *patch)))
    group = ScoredGroup(drawn.task, tuple(episodes), (0.0,) * 3).with_turns(lambda turn: not turn.given, inherits=True)
    (found,) = Teacher(corrections_only=True)([group], SimpleNamespace(policy=policy, needs=set()))
    assert [bool(row[0]) for row in found.by_token("teacher_logprobs")] == [True, False, False]
