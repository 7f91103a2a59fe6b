"""Images through the sampler and the trainer, held against each model's own forward pass."""

import pickle
from dataclasses import replace

import pytest
import torch
import transformers

from tests.doubles import nudge, plain_logprobs, relative_error, runner_for, take_gradient, turn_of
from tests.tiny_vision import FAMILIES, SLIDES_TASK, Slides, chatty, noise
from upturn.engines.local import LocalSampler
from upturn.engines.policy import Policy
from upturn.engines.twin import TwinSampler
from upturn.errors import InputError, UpturnError
from upturn.images import images_among
from upturn.settings import ModelSettings
from upturn.store.tables import read_groups, write_groups
from upturn.training.logprobs import computed, logprobs_by_turn, passes_of, target_logprobs


def played(policy, sampler=None, **limits):
    runner = runner_for(chatty(policy), sampler or LocalSampler(policy), environment=Slides(), max_turns=4, **limits)
    return runner.collect([SLIDES_TASK], step=1, size=3, temperature=0.8)


def turns_of(groups):
    return [turn for episode in groups[0].episodes for turn in episode.turns]


def largest_gap(turns, found):
    return max(abs(a - b) for turn in turns for a, b in zip(turn.logprobs, found[turn.id], strict=True))


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("family", "options"),
    [*((family, {}) for family in FAMILIES), ("idefics3", {"image_tiles": True}), ("qwen3_vl", {"pass_tokens": 7})],
)
def test_the_trainer_matches_the_sampler_after_a_round_trip(family, options, seeing_policy, device, tmp_path):
    """With passes of 7 tokens, the sampler's end inside images."""
    policy = seeing_policy(family, device=device, **options)
    write_groups(tmp_path, groups := played(policy))
    stored = read_groups(tmp_path)
    assert stored == groups
    turns = turns_of(stored)
    assert max(len(images_among(turn.prompt_ids)) for turn in turns) >= 4
    assert bool(policy.network.flat_reason) == (family == "qwen3_5")

    trainer = seeing_policy(family, device=device, **options)  # It has encoded nothing yet.
    trained = logprobs_by_turn(trainer, [episode.turns for episode in stored[0].episodes])
    with torch.no_grad():
        plain = {turn.id: plain_logprobs(trainer.module, turn, trainer.imaging).tolist() for turn in turns}
    print(f"{family}: trainer {largest_gap(turns, trained):.1e}, transformers {largest_gap(turns, plain):.1e}")
    assert largest_gap(turns, trained) < 1e-4 and largest_gap(turns, plain) < 1e-4


@pytest.mark.parametrize("family", ["idefics3", "qwen3_vl"])
def test_a_tree_has_the_gradient_of_separate_sequences_and_no_image_is_a_target(family, seeing_policy):
    groups = played(policy := seeing_policy(family), max_images=2, keep_opening_images=False)
    passes = passes_of(policy, [episode.turns for episode in groups[0].episodes])
    for _, logprobs in computed(policy, passes, target_logprobs):
        logprobs.sum().backward()
    tree = take_gradient(policy)
    for turn in turns_of(groups):
        plain_logprobs(policy.module, turn, policy.imaging).sum().backward()
        assert len(policy.imaging.collapsed(turn.prompt_ids)[1]) <= 2
    assert relative_error(tree, take_gradient(policy)) < 1e-4
    assert all(batch.targets.min() >= 0 for batch in passes)
    assert sum(batch.ids.size for batch in passes) < sum(len(turn.prompt_ids) for turn in turns_of(groups))


def test_the_encoder_runs_once_for_each_image_and_is_never_trained(seeing_policy, tmp_path, monkeypatch):
    monkeypatch.setenv("UPTURN_FEATURE_CACHE", str(tmp_path))
    runs = []

    def watched(**options):
        policy = seeing_policy(**options)
        policy.network.model.model.vision_model.register_forward_hook(lambda *_: runs.append(1))
        assert not any("vision" in name or "connector" in name for name in policy.weights())
        return policy

    turns = turns_of(played(policy := watched()))
    logprobs_by_turn(policy, [turns])
    assert len(runs) == len({token for turn in turns for token in images_among(turn.prompt_ids)})
    runs.clear()
    next(tmp_path.glob("*/*")).write_bytes(b"cut short")
    assert turns_of(played(watched())) == turns and len(runs) == 1  # As in a later stage.
    logprobs_by_turn(watched(tuning="full"), [turns])
    assert len(runs) == 1
    logprobs_by_turn(watched(precision="bf16"), [turns])
    assert len(runs) > 2


def test_a_twin_shares_the_encoded_images_and_can_be_sent_elsewhere(seeing_policy, monkeypatch):
    policy = seeing_policy("qwen3_vl")
    turns = turns_of(played(policy, TwinSampler(policy, 8)))
    with monkeypatch.context() as patch:
        patch.setattr(type(policy.network.model.base_model), "get_image_features", None)
        assert largest_gap(turns, logprobs_by_turn(policy, [turns])) < 1e-4
    twin, sent = pickle.loads(pickle.dumps((policy.twin(), turns)))
    assert largest_gap(turns, logprobs_by_turn(twin, [sent])) < 1e-4


def test_the_prompt_is_the_one_that_the_models_own_processor_makes(vision_folder):
    for tiles in (False, True):
        policy = Policy(ModelSettings(name=str(vision_folder()), image_tiles=tiles))
        images, processor = [noise(1), noise(2, (20, 50))], transformers.AutoProcessor.from_pretrained(vision_folder())
        prompt = policy.renderer().opening([{"role": "user", "content": "Which?", "images": images}])[1]
        parts = [*({"type": "image", "image": own.picture()} for own in images), {"type": "text", "text": "Which?"}]
        processor.chat_template, processor.image_processor.do_image_splitting = policy.tokenizer.chat_template, tiles
        made = processor.apply_chat_template(
            [{"role": "user", "content": parts}], add_generation_prompt=True, tokenize=True, return_dict=True
        )
        assert policy.imaging.expanded(prompt) == made["input_ids"][0]
        assert policy.imaging.collapsed(prompt)[0].count(policy.imaging.placeholder) == 2


def test_a_placeholder_that_is_written_or_sampled_is_no_image(seeing):
    placeholder = seeing.imaging.placeholder
    prompt = seeing.opening([{"role": "user", "content": "<image> \ufffc \ufffc", "images": [noise(1)]}])[1]
    assert placeholder not in prompt and prompt.count(noise(1).token) == 4
    assert seeing.decode(history := seeing.as_history((5, placeholder, 6))) == seeing.decode((5, placeholder, 6))
    assert placeholder not in history


def test_what_cannot_be_seen_is_refused(make_policy, seeing_policy, model_folder, vision_folder):
    image = noise(1)
    with pytest.raises(InputError, match="for text alone"):
        make_policy().renderer().opening([{"role": "user", "content": "", "images": [image]}])
    turn = turn_of("t", (3, *[image.token] * 4, 4), (5,))
    with pytest.raises(InputError, match="for text alone"):
        logprobs_by_turn(make_policy(), [[turn]])
    with pytest.raises(UpturnError, match="another model's"):
        logprobs_by_turn(seeing_policy(), [[replace(turn, prompt_ids=(image.token, *[noise(2).token] * 4, 4))]])
    tiled = seeing_policy(image_tiles=True).renderer().opening([{"role": "user", "content": "", "images": [image]}])[1]
    with pytest.raises(UpturnError, match="another model's"):
        logprobs_by_turn(seeing_policy(), [[replace(turn, prompt_ids=tiled)]])
    with pytest.raises(InputError, match="of type llama"):
        Policy(ModelSettings(name=str(model_folder("llama")), vision=True))
    assert Policy(ModelSettings(name=str(vision_folder("qwen3_5")))).imaging is None


@pytest.mark.parametrize("tuning", ["lora", "full"])
def test_saved_weights_see_the_same(tuning, seeing_policy, tmp_path):
    turns = turns_of(played(policy := nudge(seeing_policy("qwen2_5_vl", tuning=tuning), 0.01)))
    policy.save(tmp_path)
    again = Policy(policy.settings.model_copy(update={"start": str(tmp_path)}))
    assert (
        largest_gap(turns, logprobs_by_turn(again, [turns])) < 1e-4
        and again.weights().keys() == policy.weights().keys()
    )
