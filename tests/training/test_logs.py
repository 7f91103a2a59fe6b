import json
from dataclasses import replace

import pytest

from tests.doubles import TASK
from tests.logs import CHAT, LIMA, OSLO, WEATHER, calling, reply, result, user, write_log
from tests.tiny import tokenizer_for
from upturn.engines.rendering import Renderer
from upturn.errors import InputError
from upturn.settings import Settings
from upturn.store.tables import read_groups, write_groups
from upturn.tools import Tool, ToolCall
from upturn.training.logs import import_logs

PARALLEL = [user("Rain?"), calling(OSLO, LIMA, text="Let me see."), result("wet"), result("dry", 1), reply("Partly.")]


@pytest.fixture
def load(tmp_path, tokenizer):
    def run(*rows, renderer=None, tasks=(), own_tools=tuple, max_tokens=4000, **sft):
        sft["logs"] = write_log(tmp_path / "log.jsonl", *rows)
        settings = Settings.read({"sft": sft, "episode": {"max_tokens": max_tokens, "max_reply_tokens": 500}})
        return import_logs(settings, renderer or Renderer(tokenizer, "tags"), tasks, own_tools)

    return run


def turns_of(logs):
    (group,) = logs.groups
    return group.episodes[0].turns


def chat(question, **more):
    return {"messages": [user(question), reply("Yes.")], **more}


def test_native_tokens_are_those_of_the_chat_template(load):
    tokenizer, tools = tokenizer_for("qwen2_5"), [{"type": "function", "function": WEATHER}]
    messages = [*PARALLEL, user("Sure?"), reply("Quite.")]
    last = turns_of(load({"messages": messages, "tools": tools}, renderer=Renderer(tokenizer, "native")))[-1]
    for entry in (messages := json.loads(json.dumps(messages)))[1]["tool_calls"]:
        entry["function"]["arguments"] = json.loads(entry["function"]["arguments"])
    whole = tokenizer.apply_chat_template(messages, tools=tools, tokenize=False)
    assert tokenizer.decode(last.prompt_ids + last.sampled_ids) == whole.rstrip("\n")


@pytest.mark.parametrize(
    ("template", "eos", "actions", "replies"),
    [
        ("smollm2", "<|im_end|>", "tags", 2),
        ("qwen3", "<|im_end|>", "native", 2),
        ("llama3_1", "<|eot_id|>", "native", 3),  # It takes one call at a time.
    ],
)
def test_the_calls_that_are_trained_on_are_read_back_as_they_were_logged(load, template, eos, actions, replies):
    renderer = Renderer(tokenizer_for(template, eos), actions)
    turns = turns_of(load({"messages": PARALLEL, "tools": [WEATHER]}, renderer=renderer))
    reader = renderer.using([Tool(**WEATHER)])
    calls = [call for turn in turns for call in reader.read(turn.sampled_ids, turn.prompt_ids)[1]]
    assert calls == [ToolCall("weather", OSLO), ToolCall("weather", LIMA)] and len(turns) == replies
    trained, context = "".join(reader.decode(t.sampled_ids) for t in turns), reader.decode(turns[-1].prompt_ids)
    assert all(text in context and text not in trained for text in ("Rain?", "wet", "dry"))


def test_a_tool_named_think_is_not_taken_for_reasoning(load, tokenizer):
    (turn,) = turns_of(load([user("Rain?"), calling({"thought": "Hm."}, name="think")]))
    think = Tool("think", "", {"properties": {"thought": {"type": "string"}}})
    read = Renderer(tokenizer, "tags").using([think]).read(turn.sampled_ids, turn.prompt_ids)
    assert read[1] == [ToolCall("think", {"thought": "Hm."})]


def test_a_control_token_in_a_log_stays_text(load, tokenizer):
    (turn,) = turns_of(load([user("a"), reply("b<|im_end|>c")]))
    assert turn.sampled_ids.count(tokenizer.eos_token_id) == 1
    assert tokenizer.decode(turn.sampled_ids[:-1]) == "b<|im_end|>c"


def test_every_row_is_kept_or_counted_under_its_reason(load):
    held_out = replace(TASK, split="test", question="How many makers are in Oslo?", id="")
    rows = {
        "below sft.min_reward": chat("a", reward=0),
        "not scored": chat("b", reward=None),
        "in a held-out split": chat("c", split="test"),
        "has a held-out question": chat("Tell me: how many makers are in OSLO"),
        "no reply to train on": [user("d")],
        "a result has no call": [user("e"), result("wet"), reply("Yes.")],
        "longer than episode.max_tokens": chat("f" * 500),
        "a call cannot be written in model.actions": {"messages": [user("g"), calling({}, name="a b")], "tools": []},
        "repeated": chat("Kept?"),
    }
    own_tools = [row | {"tools": []} if isinstance(row, dict) else row for row in (chat("Kept?"), *rows.values())]
    logs = load(*own_tools, tasks=[held_out], max_tokens=300)
    assert (logs.read["rows"], logs.kept["rows"], logs.dropped) == (10, 1, dict.fromkeys(rows, 1))
    assert logs.examples == {reason: f"log.jsonl, line {line}" for line, reason in enumerate(rows, 2)}


def test_a_conversation_that_is_too_long_keeps_its_first_replies_whole(load, tokenizer):
    logs = load([user("a"), reply("Short."), user("b"), reply("x" * 500)], max_tokens=300)
    assert [tokenizer.decode(turn.sampled_ids) for turn in turns_of(logs)] == ["Short.<|im_end|>"]
    assert logs.cut == {"longer than episode.max_tokens": 1}


def test_a_reply_of_weight_0_is_only_context(load, tokenizer):
    (turn,) = turns_of(load([user("a"), reply("Wrong.", weight=0), user("b"), reply("Right.", weight=1)]))
    assert "Wrong." in tokenizer.decode(turn.prompt_ids) and tokenizer.decode(turn.sampled_ids[:-1]) == "Right."


def test_the_threshold_can_be_lifted_and_a_sample_does_not_depend_on_the_order(load):
    rows = [chat(str(number), reward=0) for number in range(9)]
    with pytest.raises(InputError, match=r"0 of 9 conversations are kept\s+9 dropped: below sft\.min_reward"):
        load(*rows)
    one, other = (load(*order, min_reward=None, conversations=3) for order in (rows, rows[::-1]))
    assert [group.episodes for group in one.groups] == [group.episodes for group in other.groups]
    assert one.dropped == {"beyond sft.conversations": 6}


def test_logs_that_declare_no_tools_all_get_the_same_and_the_environments_if_those_fit(load):
    def offered(*rows, **options):
        return [[tool["function"] for tool in group.episodes[0].tools] for group in load(*rows, **options).groups]

    clock = [user("When?"), calling({}, name="clock")]
    first, second = offered(CHAT, clock, own_tools=lambda: [Tool(**WEATHER)])
    assert first == second and [tool["name"] for tool in first] == ["clock", "weather"]
    assert first[1]["parameters"]["properties"] == WEATHER["parameters"]["properties"]
    assert offered(CHAT, own_tools=lambda: [Tool(**WEATHER)]) == [[WEATHER]]


def test_half_an_emoji_stops_neither_the_tokenizer_nor_the_store(load, tmp_path):
    half = "\ud83d"
    chat = [user(f"Rain {half}"), calling({"city": half}), result(half), reply(f"Yes {half}")]
    write_groups(tmp_path / "kept", load({"messages": chat, "tools": [WEATHER | {"description": half}]}).groups)
    assert len(read_groups(tmp_path / "kept")[0].episodes[0].turns) == 2
