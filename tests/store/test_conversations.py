import json
import math

import pandas as pd
import pytest

from tests.logs import CHAT, LIMA, OSLO, WEATHER, calling, reply, result, user, write_log
from upturn.errors import InputError
from upturn.store.conversations import Exchange, read_conversations
from upturn.tools import ToolCall

CALL = {"name": "weather", "arguments": OSLO}
EXCHANGES = [Exchange("", [call := ToolCall("weather", OSLO)], results=[(call, "wet")]), Exchange("Yes.", [])]
OPENAI = {"messages": CHAT, "tools": [{"type": "function", "function": WEATHER}]}


def share_gpt(*pairs):
    turns = [{"from": who, "value": text} for who, text in [("human", "Rain?"), *pairs, ("gpt", "Yes.")]]
    return {"conversations": turns, "system": "Help.", "tools": json.dumps([WEATHER])}


LAYOUTS = {
    "openai": [OPENAI],
    "openai, functions": {
        "messages": [
            {"role": "developer", "content": [{"type": "text", "text": "Help."}]},
            user("Rain?"),
            {"role": "assistant", "function_call": CALL | {"arguments": json.dumps(OSLO)}},
            {"role": "function", "name": "weather", "content": "wet"},
            reply("Yes."),
        ],
        "functions": [WEATHER],
    },
    "sharegpt": [share_gpt(("function_call", json.dumps(CALL)), ("observation", "wet"))],
    "hermes": [
        share_gpt(
            ("gpt", f"<tool_call>\n{json.dumps(CALL)}\n</tool_call>"), ("tool", "<tool_response>wet</tool_response>")
        )
    ],
    "tau2": {
        "info": {"environment_info": {"policy": "Help.", "tool_defs": {"weather": WEATHER}}},
        "tasks": [{"id": "0"}],
        "simulations": [
            {
                "reward_info": {"reward": 1.0},
                "messages": [
                    reply("Hi! How can I help?"),
                    user("Rain?"),
                    reply(None, tool_calls=[CALL | {"id": "a", "requestor": "assistant"}]),
                    {"role": "tool", "id": "a", "content": "wet", "requestor": "assistant"},
                    reply("Yes."),
                ],
            }
        ],
    },
}


def read(tmp_path, *rows):
    return read_conversations(write_log(tmp_path / "log.jsonl", *rows))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_conversation(tmp_path, layout):
    (path := tmp_path / "log.json").write_text(json.dumps(LAYOUTS[layout]))
    (found,) = read_conversations(str(path))
    assert (found.opening, found.exchanges, found.fault) == (CHAT[:2], EXCHANGES, "")
    assert [tool.schema["function"] for tool in found.tools] == [WEATHER]


@pytest.mark.parametrize("ending", ["parquet", "csv", "xlsx"])
def test_logs_survive_being_saved_as_a_table(tmp_path, ending):
    frame, path = pd.DataFrame([OPENAI, {"messages": CHAT[1:]}]), tmp_path / f"log.{ending}"
    {"parquet": frame.to_parquet, "csv": frame.to_csv, "xlsx": frame.to_excel}[ending](path)
    first, second = read_conversations(str(path))
    assert first.exchanges == second.exchanges == EXCHANGES
    assert (first.tools[0].schema["function"], second.tools) == (WEATHER, None)


def test_a_folder_may_hold_one_bare_conversation_a_file(tmp_path):
    for name in ("a", "b"):
        (tmp_path / f"{name}.json").write_text(json.dumps(CHAT, indent=2))
    found = [(each.origin, each.exchanges) for each in read_conversations(str(tmp_path))]
    assert found == [("a.json, line 1", EXCHANGES), ("b.json, line 1", EXCHANGES)]


def test_rewards_are_read_and_a_missing_score_is_not_a_missing_column(tmp_path):
    rows = [{"traj": CHAT, "reward": 0.5}, {"traj": CHAT, "success": True}, CHAT, {"traj": CHAT, "reward": None}]
    *scored, unscored = (each.reward for each in read(tmp_path, *rows))
    assert scored == [0.5, 1, None] and math.isnan(unscored)


def test_results_find_their_calls_though_they_come_in_another_order_and_ids_are_used_again(tmp_path):
    messages = [user("Rain?"), calling(OSLO, LIMA), result("dry", 1), result("wet"), calling(LIMA), result("hot")]
    (found,) = read(tmp_path, messages)
    pairs = [(call.arguments["city"], text) for exchange in found.exchanges for call, text in exchange.results]
    assert pairs == [("Oslo", "wet"), ("Lima", "dry"), ("Lima", "hot")]


def test_what_is_mended_is_counted(tmp_path):
    messages = [reply("Hi."), user("a"), user("b"), reply(""), reply("<think>Hm.</think>c"), CHAT[0], reply("d")]
    (found,) = read(tmp_path, messages)
    assert found.opening == [user("a\n\nb")]
    assert found.exchanges == [Exchange("c", [], "Hm.", results=[(None, "Help.")]), Exchange("d", [])]
    assert sorted(found.changes.values()) == [1, 1, 1, 1]


@pytest.mark.parametrize(
    ("rest", "fault", "replies"),
    [
        ([result("wet")], "a result has no call", 1),
        ([calling(OSLO), user("Well?")], "a call has no result", 2),
        ([reply(None, tool_calls=[{"function": {"name": "weather", "arguments": '{"ci'}}])], "not well-formed", 1),
        ([user([{"type": "image_url", "image_url": {"url": "a.png"}}])], "not text", 1),
    ],
)
def test_a_conversation_ends_where_it_stops_making_sense(tmp_path, rest, fault, replies):
    (found,) = read(tmp_path, [user("Hi."), reply("Hello."), user("Rain?"), *rest, reply("Yes.")])
    assert fault in found.fault and len(found.exchanges) == replies


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"history": CHAT}, r"line 2: there are no messages; the row has history.*sft\.columns\.messages"),
        ({"messages": "Hello"}, "line 2: messages should be a list"),
        ([user("a"), {"role": "narrator", "content": "b"}], "line 2, message 2: the role is 'narrator'"),
        ([user("a"), reply("b", weight=0.5)], "message 2: weight is 0.5"),
        ({"messages": CHAT, "reward": "good"}, "line 2: reward should be a number"),
        ({"messages": CHAT, "tools": ["weather"]}, "line 2: tool 1 should be an object with a name"),
    ],
)
def test_a_row_that_is_no_conversation_is_refused_with_its_place(tmp_path, row, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, CHAT, row)


def test_messages_under_another_name_can_be_mapped(tmp_path):
    source = write_log(tmp_path / "log.jsonl", {"request": {"history": CHAT}})
    assert read_conversations(source, {"messages": "request.history"})[0].exchanges == EXCHANGES
