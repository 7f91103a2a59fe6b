import threading
import time
from email.utils import formatdate
from pathlib import Path

import pytest

from tests.servers import chat_reply, serving
from upturn import models
from upturn.errors import InputError, Outage
from upturn.models import endpoint, named_model

KEY = "sk-test-0123456789"
HELLO = [{"role": "user", "content": "hello"}]


def model_at(url, **options):
    return named_model("big", {"big": {"use": "endpoint", "url": f"{url}/v1", "model": "m", **options}})


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """Sleeping takes no time, and moves the clock."""
    slept = []

    class Clock:
        time, sleep = time.time, slept.append

        def monotonic():
            return time.monotonic() + sum(slept)

    monkeypatch.setattr(endpoint, "time", Clock)
    monkeypatch.setenv("BIG_KEY", KEY)
    endpoint._line.cache_clear()
    models.usage.clear()
    return slept


def answering(*answers):
    waiting = list(answers)
    return serving(lambda *_: waiting.pop(0))


def test_a_rerun_is_free_and_tokens_are_counted():
    seen = []
    with serving(lambda *request: seen.append(request) or chat_reply(f"reply {len(seen)}")) as url:
        model = model_at(url, options={"temperature": 0.5}, key_env="BIG_KEY")
        replies = [model.chat(HELLO, seed=seed)["content"] for seed in (0, 1, 0)]
        assert model_at(url, options={"temperature": 0.1}).chat(HELLO)["content"] == "reply 3"
    assert replies == ["reply 1", "reply 2", "reply 1"]
    assert model_at(url, options={"temperature": 0.5}, retries=0).chat(HELLO)["content"] == "reply 1"  # It is gone.
    path, body, headers = seen[0]
    assert (path, body) == ("/v1/chat/completions", {"model": "m", "messages": HELLO, "temperature": 0.5})
    assert headers["Authorization"] == f"Bearer {KEY}" and "Authorization" not in seen[2][2]
    assert models.usage["big"] == {"requests": 3, "input_tokens": 21, "output_tokens": 9, "cached_replies": 2}


def test_concurrency_is_bounded_over_all_users_of_a_model_and_equal_requests_are_sent_once():
    inside, peaks, meeting = [], [], threading.Barrier(3, timeout=30)

    def answer(path, body, headers):
        inside.append(1)
        peaks.append(len(inside))
        meeting.wait()
        inside.pop()
        return chat_reply("ok")

    with serving(answer) as url:
        ask = model_at(url, concurrency=24).side_by_side
        ask(lambda seed: model_at(url, concurrency=3).chat(HELLO, seed=seed % 12), range(24))
    assert (max(peaks), len(peaks)) == (3, 12)


@pytest.mark.parametrize("header", [lambda: "40", lambda: formatdate(time.time() + 41, usegmt=True)])
def test_retry_after_is_honoured(waits, header):
    with answering((429, {}, {"Retry-After": header()}), chat_reply("ok")) as url:
        assert model_at(url).chat(HELLO)["content"] == "ok"
    assert 35 < sum(waits) <= 41


def test_passing_faults_are_retried_with_growing_waits(waits):
    faults = [None, (503, {}, {"Retry-After": "soon"}), (200, b"<html>", {}), {"choices": []}]
    with answering(*faults, chat_reply("ok")) as url:
        assert model_at(url).chat(HELLO)["content"] == "ok"
    assert len(waits) == 4 and waits == sorted(waits)


def test_a_slow_server_is_given_up_on():
    done = threading.Event()
    with serving(lambda *_: done.wait(30) and None) as url, pytest.raises(Outage, match=r"try 2.*Timeout"):
        try:
            model_at(url, seconds=0.05, retries=1).chat(HELLO)
        finally:
            done.set()


@pytest.mark.parametrize(
    ("answer", "kind", "message"),
    [
        ((401, {"error": f"bad key {KEY}"}, {}), InputError, "key_env"),
        ((400, {"error": f"too long for {KEY}"}, {}), Outage, "try 1: status 400"),
        ((429, {}, {"Retry-After": "86400"}), Outage, "wait of 86400 s"),
        ({"choices": [{"message": {}, "finish_reason": "content_filter"}]}, Outage, "filtered"),
        ({"choices": [{"message": {"content": None}, "finish_reason": "length"}]}, Outage, "cut before"),
        ((307, {}, {"Location": "/elsewhere"}), InputError, "status 307"),
    ],
)
def test_what_another_try_cannot_mend_fails_at_once_and_never_shows_the_key(answer, kind, message):
    with answering(answer) as url, pytest.raises(kind, match=message) as raised:
        model_at(url, key_env="BIG_KEY").chat(HELLO)
    assert KEY not in str(raised.value)


def test_a_key_in_a_reply_is_not_stored_and_a_torn_entry_is_asked_again(reply_cache):
    with answering(chat_reply(f"you sent {KEY}"), chat_reply("again")) as url:
        assert model_at(url, key_env="BIG_KEY").chat(HELLO)["content"] == "you sent (key)"
        (entry,) = Path(reply_cache).rglob("*.json")
        assert KEY not in entry.read_text()
        entry.write_text(entry.read_text()[:20])
        assert model_at(url).chat(HELLO)["content"] == "again"


@pytest.mark.parametrize(
    "options",
    [
        {"key_env": KEY},
        {"api_key": KEY},
        {"options": {"api_key": KEY}},
        {"url": f"https://me:{KEY}@host/v1"},
        {"url": f"https://host/v1?key={KEY}"},
        {"url": KEY},
    ],
)
def test_a_key_in_the_params_is_refused_and_not_repeated(options):
    with pytest.raises(InputError, match=r"models\.big\.") as raised:
        named_model("big", {"big": {"use": "endpoint", "url": "http://host/v1", "model": "m"} | options})
    assert KEY not in str(raised.value)


def test_a_reply_that_was_cut_before_it_began_is_paid_for_once():
    cut = {"choices": [{"message": {}, "finish_reason": "length"}], "usage": {"completion_tokens": 4096}}
    with answering(cut) as url:
        for _ in range(2):
            with pytest.raises(models.Withheld):
                model_at(url).chat(HELLO)
    assert +models.usage["big"] == {"requests": 1, "output_tokens": 4096, "cached_replies": 1}
