"""Bad requests get their status in their API's shape, and disturb nobody else."""

import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import anthropic
import httpx
import openai
import pytest

from tests.gateway.hosts import hosted, release_of
from tests.project.helpers import wait_for
from upturn.errors import InputError
from upturn.gateway.bodies import MAX_BODY_BYTES
from upturn.serving.access import listener_for
from upturn.serving.recorder import Recorder

KEY = "sixteen-characters"
HI = [{"role": "user", "content": "Hi"}]
GOOD = {
    "chat/completions": {"model": "m", "messages": HI, "max_tokens": 2},
    "responses": {"model": "m", "input": HI, "max_output_tokens": 2},
    "messages": {"model": "m", "messages": HI, "max_tokens": 2},
}
ENDLESS = {"model": "m", "messages": HI, "max_tokens": 50_000, "temperature": 0}


@pytest.fixture(scope="module")
def host(model_folder):
    limits = {"max_tokens": 60_000, "max_reply_tokens": 4}
    with hosted(release_of(model_folder("llama", max_position_embeddings=60_000), episode=limits), KEY) as host:
        host._deployments.newest.renderer.stop_ids = (10**6,)  # So that a long reply is sure to be long.
        yield host


def post(host, route, key=KEY, **changes):
    content = changes.pop("content", None) or json.dumps(GOOD.get(route, {}) | changes)
    return httpx.post(f"{host.url}/v1/{route}", content=content, headers={"authorization": f"Bearer {key}"}, timeout=60)


@pytest.mark.parametrize(
    ("route", "changes", "named"),
    [
        ("chat/completions", {"top_p": 0.9}, "top_p is 0.9, which is not supported"),
        ("chat/completions", {"top_k": 5}, "top_k is not supported"),
        ("chat/completions", {"top_k": 5, "min_p": 1}, "top_k is not supported; min_p is not supported"),
        ("chat/completions", {"n": 2}, "n is 2"),
        ("chat/completions", {"frequency_penalty": 0.5}, "frequency_penalty is 0.5"),
        ("chat/completions", {"logit_bias": {"5": 1}}, "logit_bias"),
        ("chat/completions", {"tool_choice": "required"}, "tool_choice is 'required'"),
        ("chat/completions", {"response_format": {"type": "json_object"}}, "response_format.type is 'json_object'"),
        ("chat/completions", {"temperature": "hot"}, "temperature is 'hot', but should be a valid number"),
        ("chat/completions", {"stop": [""]}, "stop.0 is ''"),
        ("chat/completions", {"messages": None}, "messages is missing"),
        ("chat/completions", {"messages": [*HI, {"role": "assistant", "content": "I"}]}, "prefilled"),
        (
            "chat/completions",
            {"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {}}]}]},
            "messages.0.content.0.image_url.url is missing",
        ),
        (
            "chat/completions",
            {"tools": [{"type": "function", "function": {"name": "f", "parameters": {"type": 5}}}]},
            "the parameters of f are no JSON schema",
        ),
        ("responses", {"reasoning": {"effort": "low"}}, "reasoning.effort is 'low'"),
        ("responses", {"tools": [{"type": "web_search"}]}, "tools.0.type is 'web_search'"),
        ("responses", {"previous_response_id": "resp_1"}, "resp_1 is not kept"),
        ("responses", {"input": [{"type": "item_reference", "id": "x"}]}, "input.0.type is 'item_reference'"),
        ("responses", {"input": [{"type": "function_call_output", "output": ""}]}, "input.0.call_id is missing"),
        ("messages", {"thinking": {"type": "enabled", "budget_tokens": 9}}, "thinking.type is 'enabled'"),
        ("messages", {"tool_choice": {"type": "any"}}, "tool_choice.type is 'any'"),
        ("messages", {"messages": [{"role": "user", "content": [{"type": "document"}]}]}, "0.type is 'document'"),
        ("feedback", {"id": "0" * 24, "score": 1}, "start the server with --record"),
        ("agent", {"question": " "}, "the question should have"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(host, route, changes, named):
    answer = post(host, route, **changes)
    assert answer.status_code == 400 and named in answer.json()["error"]["message"]


def test_the_defaults_may_be_spelt_out(host):
    given = {
        "top_p": 1,
        "n": 1,
        "presence_penalty": 0.0,
        "logit_bias": {},
        "user": "u",
        "audio": None,
        "seed": -(2**70),
    }
    assert post(host, "chat/completions", temperature=1e-300, **given).status_code == 200


def test_a_setting_is_dropped_only_if_the_user_says_so(model_folder):
    with hosted(release_of(model_folder("llama")), ignored=["top_p", "reasoning.effort"]) as host:
        assert post(host, "v1/responses", **GOOD["responses"], reasoning={"effort": "high"}).status_code == 200
        assert [post(host, "messages", **{name: 0.5}).status_code for name in ("top_p", "top_k")] == [200, 400]


def test_each_client_raises_its_own_errors(host):
    theirs = anthropic.Anthropic(base_url=host.url, api_key="wrong").messages
    with pytest.raises(anthropic.AuthenticationError) as caught:
        theirs.create(**GOOD["messages"])
    assert caught.value.body == {
        "type": "error",
        "error": {"type": "authentication_error", "message": "the key is wrong or missing"},
    }
    client = openai.OpenAI(base_url=f"{host.url}/v1", api_key=KEY)
    for text in ("¤" * 30_001, "x" * 3_000_000):
        with pytest.raises(openai.BadRequestError) as caught:
            client.chat.completions.create(model="m", messages=[{"role": "user", "content": text}], stream=True)
        assert caught.value.code == "context_length_exceeded"
    with pytest.raises(openai.NotFoundError, match="/v1/embeddings"):
        client.embeddings.create(model="m", input="x")


def test_a_prompt_at_the_limit_and_one_either_side(model_folder):
    with hosted(release_of(model_folder("llama"), episode={"max_tokens": 200})) as host:
        empty = post(host, "messages/count_tokens", **GOOD["messages"]).json()["input_tokens"] - 2
        asked = ([{"role": "user", "content": "~" * (size - empty)}] for size in (199, 200, 201))
        answers = [post(host, "messages", messages=messages) for messages in asked]
    assert [answer.status_code for answer in answers] == [200, 400, 400]
    assert answers[0].json()["usage"] == {"input_tokens": 199, "output_tokens": 1}


@contextmanager
def half_a_request(host, body, length=None):
    address, sent = urlsplit(host.url), json.dumps(body).encode()
    head = f"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {KEY}\r\n"
    with socket.create_connection((address.hostname, address.port), timeout=60) as connection:
        connection.sendall(f"{head}Content-Length: {length or len(sent)}\r\n\r\n".encode() + sent)
        yield connection


def test_bad_requests_and_hang_ups_leave_a_good_one_as_it_would_be_alone(host, caplog):
    def good():
        return post(host, "chat/completions", max_tokens=300, temperature=1, seed=3).json()["choices"]

    def sampling():
        return [reply for reply in sampler._waiting if reply.request.max_tokens > 300 and not reply.future.done()]

    sampler, alone = host._deployments.newest.sampler, good()
    with ThreadPoolExecutor(1) as pool:
        for stream in (False, True):
            with half_a_request(host, ENDLESS | {"stream": stream}):
                (endless,), beside = wait_for(sampling, 60), pool.submit(good)
                for content in (b"{", b"[]", b"\xff", b"[" * 100_000, b'{"temperature": NaN}', b'{"model": "\\ud800"}'):
                    assert post(host, "messages", content=content).status_code == 400
                assert post(host, "messages", "wrong").status_code == 401
                assert post(host, "responses", content=iter([b" " * MAX_BODY_BYTES, b"{}"])).status_code == 413
                with half_a_request(host, {}, MAX_BODY_BYTES + 1) as connection:  # It need not be sent first.
                    assert connection.recv(12) == b"HTTP/1.1 413"
                with half_a_request(host, {}, 99):
                    pass
            wait_for(lambda: not sampling() and not host._deployments._users, 60)
            assert beside.result() == alone and len(endless.ids) < 50_000
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


def test_a_failure_in_the_sampler_ends_a_stream_with_an_error_and_the_next_request_works(host, monkeypatch):
    network, calls = host._deployments.newest.sampler.policy.network, []
    logits = network.logits
    monkeypatch.setattr(
        network, "logits", lambda states: calls.append(1) or (logits(states) if len(calls) != 400 else 1 / 0)
    )
    client = openai.OpenAI(base_url=f"{host.url}/v1", api_key=KEY, max_retries=0)
    with pytest.raises(openai.APIError, match="its log says why"):
        list(client.chat.completions.create(**ENDLESS | {"temperature": 1, "seed": 1}, stream=True))
    assert post(host, "messages").status_code == 200


def test_only_loopback_is_served_without_a_key(model_folder):
    for address in ("0.0.0.0", "::", "", "example.org"):
        for key in (None, "short"):
            with pytest.raises(InputError, match="UPTURN_API_KEY"):
                listener_for(address, 0, key)
    with listener_for("127.0.0.1", 0, None) as first, pytest.raises(InputError, match="in use"):
        listener_for(*first.getsockname(), None)
    with hosted(release_of(model_folder("llama"))) as host:
        sent = [{}, {"origin": "http://localhost:3000"}, {"origin": "https://example.org"}, {"host": "example.org"}]
        assert [httpx.get(f"{host.url}/v1/models", headers=own).status_code for own in sent] == [200, 200, 403, 403]
        assert httpx.get(f"{host.url}/docs").status_code == 404


def test_schemathesis_finds_nothing(model_folder, tmp_path):
    """A request that fits the document may still be refused, as for its length, so that one check is left out."""
    release = release_of(
        model_folder("llama"),
        episode={"max_tokens": 600, "max_reply_tokens": 2, "max_turns": 1},
        env={"name": "sql", "databases": 1},
    )
    with hosted(release, KEY, recorder=Recorder(tmp_path / "served")) as host:
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{host.url}/openapi.json", "--checks", "all"]
        command += ["--exclude-checks", "positive_data_acceptance", "--header", f"Authorization: Bearer {KEY}"]
        command += [
            "--seed",
            "1",
            "--max-examples",
            "15",
            "--phases",
            "coverage,fuzzing",
            "--suppress-health-check",
            "all",
        ]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0 and "7 passed" in result.stdout, result.stdout
