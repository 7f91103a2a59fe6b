"""Images from the real clients."""

import anthropic
import httpx
import openai
import pytest

from tests.gateway.hosts import hosted, release_of
from tests.tiny_vision import noise
from upturn.engines.policy import Policy
from upturn.gateway.apis import content
from upturn.serving.recorder import Recorder
from upturn.store.served import read_served
from upturn.training.logprobs import logprobs_by_turn

FIRST, SECOND = noise(1), noise(2, (20, 40))


def post(host, *urls, role="user"):
    parts = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    messages = [{"role": role, "content": parts}, {"role": "user", "content": "Hi"}]
    return httpx.post(f"{host.url}/v1/chat/completions", json={"model": "m", "messages": messages, "max_tokens": 1})


def test_all_three_apis_give_one_prompt_which_can_be_trained_on(vision_folder, tmp_path):
    release = release_of(vision_folder(), episode={"max_tokens": 2000, "max_reply_tokens": 4})
    with hosted(release, recorder=Recorder(tmp_path)) as host:
        client, other = (
            openai.OpenAI(base_url=f"{host.url}/v1", api_key="k"),
            anthropic.Anthropic(base_url=host.url, api_key="k"),
        )

        def conversation(text, image, call, result):
            return [
                {"role": "user", "content": [text("Find"), image(FIRST), text("here.")]},
                call,
                result([image(SECOND)]),
            ]

        def text(words):
            return {"type": "text", "text": words}

        function = {"name": "look", "arguments": "{}"}
        client.chat.completions.create(
            model="m",
            messages=conversation(
                text,
                lambda own: {"type": "image_url", "image_url": {"url": own.url, "detail": "low"}},
                {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": function}]},
                lambda parts: {"role": "tool", "tool_call_id": "c", "content": parts},
            ),
        )
        client.responses.create(
            model="m",
            input=conversation(
                lambda words: {"type": "input_text", "text": words},
                lambda own: {"type": "input_image", "image_url": own.url, "detail": "auto"},
                {"type": "function_call", "call_id": "c", **function},
                lambda parts: {"type": "function_call_output", "call_id": "c", "output": parts},
            ),
        )
        source = {"type": "base64", "media_type": "image/png"}
        other.messages.create(
            model="m",
            max_tokens=4,
            messages=conversation(
                text,
                lambda own: {"type": "image", "source": source | {"data": own.url.partition(",")[2]}},
                {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "look", "input": {}}]},
                lambda parts: {
                    "role": "user",
                    "content": [{"type": "tool_result", "tool_use_id": "c", "content": parts}],
                },
            ),
        )
    turns, policy = [group.episodes[0].turns[0] for group in read_served(tmp_path)], Policy(release.settings.model)
    (prompt,) = {turn.prompt_ids for turn in turns}
    assert len(turns) == 3 and policy.imaging.collapsed(prompt)[1] == [FIRST, SECOND]
    assert "Find<fake_token_around_image>" in policy.renderer().decode(prompt)
    assert logprobs_by_turn(policy, [turns[:1]])[turns[0].id] == pytest.approx(turns[0].logprobs, abs=1e-4)
    assert len(list(tmp_path.rglob("*.png"))) == 2


def test_bad_images_are_refused_and_a_redacting_recorder_keeps_none(vision_folder, tmp_path, monkeypatch):
    from tests.servers import serving

    monkeypatch.setattr(content, "MOST_IMAGES", 2)
    fetched = []
    with (
        hosted(release_of(vision_folder()), recorder=Recorder(tmp_path, lambda text: text)) as host,
        serving(lambda *request: fetched.append(request) or FIRST.png) as url,
    ):
        for answer, cause in [
            (post(host, f"{url}/a.png"), "image 1: an image is not fetched"),
            (post(host, FIRST.url, "data:image/png;base64,?"), "image 2: the image is not valid base64"),
            (post(host, FIRST.url[:102]), "damaged"),
            (post(host, FIRST.url, role="system"), "only a user or a tool"),
            (post(host, *[FIRST.url] * 3), "may have 2 images"),
        ]:
            assert answer.status_code == 400 and cause in answer.json()["error"]["message"]
        assert post(host, FIRST.url).status_code == 200
    assert not fetched and not read_served(tmp_path) and not list(tmp_path.rglob("*.png"))


def test_a_text_model_says_that_it_takes_no_images(model_folder):
    with hosted(release_of(model_folder("llama"))) as host:
        assert post(host, FIRST.url).json()["error"]["message"] == "this model takes no images"
