"""The official clients and two frameworks, in both action formats. The clients check every field of a response."""

import asyncio
import json
import sys
from pathlib import Path

import anthropic
import openai
import pytest

from tests.gateway.hosts import hosted, release_of, scripted

NAME = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
QUESTION = [{"role": "user", "content": "Who manages Ada?"}]
STREAMING = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@pytest.fixture(scope="module", params=["tags", "native"])
def host(request, model_folder):
    model = model_folder("llama", "smollm2" if request.param == "tags" else "qwen2_5")
    with hosted(
        release_of(
            model, model_settings={"actions": request.param}, episode={"max_tokens": 4000, "max_reply_tokens": 200}
        )
    ) as host:
        host.actions = request.param
        yield host


def written(host, name):
    call = json.dumps({"name": "boss", "arguments": {"name": name}})
    return f"<boss>{name}</boss>" if host.actions == "tags" else f"<tool_call>\n{call}\n</tool_call>"


@pytest.fixture
def typist(host):
    """It asks for two bosses at once, and when it has been answered, says so."""

    def script(prompt):
        is_answered = prompt.count("<|im_start|>assistant") > 1
        return "It is Zoë." if is_answered else f"Let me  see.\n{written(host, 'Ada')}\n{written(host, 'Bob')}"

    return scripted(host, script)


def extends(typist):
    """Whether the second prompt holds the first reply as it was sampled, and the results in the calls' order."""
    first, second = (typist.tokenizer.decode(request.prompt) for request in typist.requests)
    rest = second.removeprefix(first + typist.script(first) + "<|im_end|>")
    return rest != second and -1 < rest.find("Eve") < rest.find("Max")


def openai_client(host):
    return openai.OpenAI(base_url=f"{host.url}/v1", api_key="any", max_retries=0, _strict_response_validation=True)


def anthropic_client(host):
    return anthropic.Anthropic(base_url=host.url, api_key="any", max_retries=0, _strict_response_validation=True)


def completion(host, stream, **options):
    client = openai_client(host).chat.completions
    if not stream:
        return client.create(model="gpt", **options)
    with client.stream(model="gpt", stream_options={"include_usage": True}, **options) as events:
        return events.until_done().current_completion_snapshot


def response(host, stream, **options):
    if not stream:
        return openai_client(host).responses.create(model="gpt", **options)
    with openai_client(host).responses.stream(model="gpt", **options) as events:
        seen = list(events)
    assert [event.sequence_number for event in seen] == list(range(len(seen)))
    assert "".join(e.delta for e in seen if e.type == "response.output_text.delta") == seen[-1].response.output_text
    return seen[-1].response


def message(host, stream, max_tokens=200, **options):
    if not stream:
        return anthropic_client(host).messages.create(model="claude", max_tokens=max_tokens, **options)
    with anthropic_client(host).messages.stream(model="claude", max_tokens=max_tokens, **options) as events:
        return events.get_final_message()


@STREAMING
def test_chat_completions_with_tools(host, typist, stream):
    tools = [{"type": "function", "function": {"name": "boss", "parameters": NAME, "strict": True}}]
    first = completion(host, stream, messages=QUESTION, tools=tools)
    said = first.choices[0].message
    assert (said.content, first.choices[0].finish_reason) == ("Let me  see.", "tool_calls")
    assert [json.loads(call.function.arguments) for call in said.tool_calls] == [{"name": "Ada"}, {"name": "Bob"}]
    pairs = reversed(list(zip(said.tool_calls, ["Eve", "Max"], strict=True)))
    results = [{"role": "tool", "tool_call_id": call.id, "content": text} for call, text in pairs]
    last = completion(host, stream, messages=[*QUESTION, said, *results], tools=tools)
    assert (last.choices[0].message.content, last.choices[0].finish_reason) == ("It is Zoë.", "stop")
    assert last.usage.prompt_tokens == len(typist.requests[1].prompt) and extends(typist)
    assert last.usage.completion_tokens == len(typist.tokenizer.encode("It is Zoë.")) + 1


@STREAMING
@pytest.mark.parametrize("by_id", [False, True], ids=["history", "previous_id"])
def test_responses_with_tools(host, typist, stream, by_id):
    options = {
        "tools": [{"type": "function", "name": "boss", "parameters": NAME, "strict": False}],
        "instructions": "Hi",
    }
    first = response(host, stream, input=QUESTION, **options)
    assert [item.type for item in first.output] == ["message", "function_call", "function_call"]
    pairs = zip(first.output[1:], ["Eve", "Max"], strict=True)
    results = [{"type": "function_call_output", "call_id": call.call_id, "output": text} for call, text in pairs]
    earlier = {"previous_response_id": first.id} if by_id else {}
    last = response(
        host, stream, input=results if by_id else [*QUESTION, *first.output, *results], **options, **earlier
    )
    assert (last.output_text, last.status, last.usage.input_tokens) == (
        "It is Zoë.",
        "completed",
        len(typist.requests[1].prompt),
    )
    assert extends(typist)


@STREAMING
def test_messages_with_tools(host, typist, stream):
    options = {"tools": [{"name": "boss", "input_schema": NAME}], "system": "Hi"}
    first = message(host, stream, messages=QUESTION, **options)
    assert first.stop_reason == "tool_use" and first.content[0].text == "Let me  see."
    assert [block.input for block in first.content[1:]] == [{"name": "Ada"}, {"name": "Bob"}]
    pairs = zip(first.content[1:], ["Eve", "Max"], strict=True)
    results = [{"type": "tool_result", "tool_use_id": call.id, "content": text} for call, text in pairs]
    history = [*QUESTION, {"role": "assistant", "content": first.content}, {"role": "user", "content": results}]
    last = message(host, stream, messages=history, **options)
    assert (last.content[0].text, last.stop_reason) == ("It is Zoë.", "end_turn") and extends(typist)
    counted = anthropic_client(host).messages.count_tokens(model="claude", messages=history, **options)
    assert counted.input_tokens == last.usage.input_tokens == len(typist.requests[1].prompt)


@STREAMING
def test_stop_strings_and_limits(host, stream):
    scripted(host, lambda prompt: "Act: go\nObserve: made up")
    stopped = completion(host, stream, messages=QUESTION, stop=["up", "\nObserve"]).choices[0]
    assert (stopped.message.content, stopped.finish_reason) == ("Act: go", "stop")
    stopped = message(host, stream, messages=QUESTION, stop_sequences=["\nObserve"])
    assert (stopped.content[0].text, stopped.stop_reason, stopped.stop_sequence) == (
        "Act: go",
        "stop_sequence",
        "\nObserve",
    )
    assert message(host, stream, messages=QUESTION, max_tokens=2).stop_reason == "max_tokens"
    assert response(host, stream, input="Hi", max_output_tokens=2).incomplete_details.reason == "max_output_tokens"
    cut = completion(host, False, messages=QUESTION, max_completion_tokens=2, logprobs=True)
    assert (cut.choices[0].finish_reason, [t.logprob for t in cut.choices[0].logprobs.content]) == ("length", [-1, -1])


@STREAMING
def test_an_empty_reply_and_reasoning(host, stream):
    scripted(host, lambda prompt: "")
    assert completion(host, stream, messages=QUESTION).choices[0].message.content == ""
    assert (
        response(host, stream, input="Hi").output_text == message(host, stream, messages=QUESTION).content[0].text == ""
    )
    if host.actions == "tags":
        scripted(host, lambda prompt: "<think>Hm.</think> Eve is.")
        said = completion(host, stream, messages=QUESTION).choices[0].message
        thought, text = message(host, stream, messages=QUESTION).content
        assert (said.reasoning_content, said.content) == (thought.thinking, text.text) == ("Hm.", "Eve is.")
        assert response(host, stream, input="Hi").output[0].content[0].text == "Hm."


def test_a_stream_has_words_before_the_reply_is_whole(host):
    scripted(host, lambda prompt: "one two three four five six")
    chunks = openai_client(host).chat.completions.create(model="gpt", messages=QUESTION, stream=True)
    assert len([chunk for chunk in chunks if chunk.choices[0].delta.content]) > 3


def test_only_sound_calls_are_sent_as_calls(host):
    def said(text, **changes):
        scripted(host, lambda prompt: text)
        function = {"name": "boss", "parameters": NAME | {"properties": {"name": {"type": "string", "minLength": 2}}}}
        tools = [{"type": "function", "function": function | {"strict": changes.pop("strict", False)}}]
        reply = completion(host, False, messages=QUESTION, tools=tools, **changes).choices[0].message
        return reply.content, len(reply.tool_calls or ())

    short, two = written(host, "A"), f"{written(host, 'Ada')}\n{written(host, 'Bob')}"
    assert said(short) == (None, 1) and said(short, strict=True) == (short, 0)
    assert said(two, parallel_tool_calls=False) == (None, 1)
    assert said("It is <b>Eve</b>.") == ("It is <b>Eve</b>.", 0)
    assert said(short, tool_choice="none")[1] == 0


def test_both_clients_list_the_model(host):
    assert (
        [m.id for m in openai_client(host).models.list()]
        == [m.id for m in anthropic_client(host).models.list()]
        == ["tiny"]
    )


@pytest.fixture
def directory(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples/agents")
    import directory

    yield directory
    del sys.modules["directory"]


def told_the_bosses(typist, directory):
    last = typist.tokenizer.decode(typist.requests[-1].prompt).partition("<|im_start|>assistant")[2]
    return len(typist.requests) == 2 and directory.boss("Ada") in last and directory.boss("Bob") in last


@STREAMING
@pytest.mark.parametrize("kind", ["OpenAIResponsesModel", "OpenAIChatCompletionsModel"])
def test_the_agents_sdk(host, typist, directory, kind, stream):
    import agents

    agents.set_tracing_disabled(True)

    async def run():
        async with openai.AsyncOpenAI(base_url=f"{host.url}/v1", api_key="any") as client:
            model, tools = getattr(agents, kind)("gpt", client), [agents.function_tool(directory.boss)]
            agent = agents.Agent("directory", instructions="Hi", tools=tools, model=model)
            if not stream:
                return await agents.Runner.run(agent, "Who?")
            result = agents.Runner.run_streamed(agent, "Who?")
            assert len([event async for event in result.stream_events()]) > 10
            return result

    assert asyncio.run(run()).final_output == "It is Zoë." and told_the_bosses(typist, directory)


def test_an_agent_of_the_sdk_that_names_no_model_and_hands_off(host):
    import agents

    agents.set_tracing_disabled(True)
    call = '<tool_call>\n{"name": "transfer_to_clerk", "arguments": {}}\n</tool_call>'
    call = "<transfer_to_clerk></transfer_to_clerk>" if host.actions == "tags" else call
    typist = scripted(host, lambda prompt: "Done." if "File it" in prompt else call)
    agent = agents.Agent("desk", handoffs=[agents.Agent("clerk", instructions="File it.")])
    config = agents.RunConfig(model_provider=agents.OpenAIProvider(base_url=f"{host.url}/v1", api_key="any"))
    assert asyncio.run(agents.Runner.run(agent, "Hi", run_config=config)).final_output == "Done."
    assert "File it.\n\nBe brief." in typist.tokenizer.decode(typist.requests[1].prompt)


@STREAMING
@pytest.mark.filterwarnings("ignore:create_react_agent")
@pytest.mark.parametrize("responses", [False, True], ids=["chat", "responses"])
def test_langgraph(host, typist, directory, responses, stream):
    from langchain_openai import ChatOpenAI
    from langgraph.prebuilt import create_react_agent

    model = ChatOpenAI(model="gpt", base_url=f"{host.url}/v1", api_key="any", use_responses_api=responses)
    graph, asked = create_react_agent(model, [directory.boss]), {"messages": QUESTION}
    if stream:
        pieces = [
            chunk.text for chunk, where in graph.stream(asked, stream_mode="messages") if where["langgraph_step"] == 3
        ]
    else:
        pieces = [graph.invoke(asked)["messages"][-1].text]
    assert "".join(pieces) == "It is Zoë." and (len(pieces) > 3) == stream and told_the_bosses(typist, directory)
