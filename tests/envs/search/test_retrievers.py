import subprocess
import sys

import pytest

from tests.envs.search.playing import CORPUS, build, with_corpus
from tests.servers import serving
from upturn.envs import build_environment
from upturn.envs.search.instance import NOTHING
from upturn.envs.search.retrievers import Retriever, server
from upturn.errors import InputError, Outage

HIT = {"document": {"id": "7", "contents": '"Port Elm"\nIt was founded in 1821.'}, "score": 0.9}


def titles(text):
    return [passage.partition(":")[0] for passage in text.split("\n\n")]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("apollo 8", ["Apollo 8", "Apollo 7"]),
        ("flights", ["Apollo 7", "Apollo 8"]),
        ("ZOE", ["Zoë Marsh"]),
        ("京", ["東京"]),
        ("unheard", [NOTHING]),
        ("?", [NOTHING]),
    ],
)
def test_bm25_ranks_only_the_passages_that_have_a_word_of_the_query(tmp_path, query, found):
    built = with_corpus(tmp_path, [*CORPUS, {"title": "東京", "text": "日本の首都。"}], top_k=50)
    assert titles(built.shown("search", query)) == found


def test_the_order_of_the_rows_changes_no_stored_byte(tmp_path):
    first, second = (with_corpus(tmp_path, rows).assets for rows in (CORPUS, CORPUS[::-1]))
    files = [file.relative_to(first) for file in first.rglob("*") if file.is_file()]
    assert len(files) > 1 and all((first / file).read_bytes() == (second / file).read_bytes() for file in files)


def test_dense_retrieval_finds_a_passage_by_its_own_text_and_needs_only_the_assets(tmp_path, monkeypatch):
    from tests.tiny import save_model

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    model = save_model(tmp_path / "model")
    built = with_corpus(tmp_path, top_k=1, retriever={"use": "dense", "model": str(model)})
    state = built.environment.source_state()
    (model / "config.json").write_text("{}")
    assert built.environment.source_state() != state
    for text in (f"{row['title']}: {row['text']}" for row in CORPUS):
        assert built.shown("search", text) == text


def test_an_encoder_that_is_not_there_is_refused_by_the_name_of_its_option(tmp_path):
    with pytest.raises(InputError, match=r"env\.retriever\.model: there is no folder"):
        with_corpus(tmp_path, retriever={"use": "dense", "model": str(tmp_path / "absent")})


def test_a_server_is_asked_as_search_r1_asks_and_its_key_is_not_stored(tmp_path, monkeypatch):
    monkeypatch.setenv("SEARCH_KEY", "sesame")
    asked = []

    def answer(path, body, headers):
        asked.append((path, body, headers["Authorization"]))
        return {"result": [[HIT, {"title": "Long", "text": "x" * 10**6}]]}

    with serving(answer) as url:
        built = with_corpus(tmp_path, None, retriever={"use": "server", "url": f"{url}/r", "key_env": "SEARCH_KEY"})
        first, second = built.shown("search", "elm").split("\n\n")
        assert first == built.shown("read", "port elm") == "Port Elm: It was founded in 1821." and len(second) < 900
        assert built.taught(built.tasks[0])[1]
    assert asked[0] == ("/r", {"queries": ["elm"], "topk": 3, "return_scores": True}, "Bearer sesame")
    assert "sesame" not in built.environment.model_dump_json()
    monkeypatch.delenv("SEARCH_KEY")
    with pytest.raises(InputError, match="holds no key"):
        built.environment.check()


@pytest.mark.parametrize(
    ("reply", "tries", "cause"),
    [((503, {}, {}), 2, "status 503"), ((404, {}, {}), 1, "status 404"), (None, 2, "Error"), ([], 1, "of the form")],
)
def test_a_failing_server_is_an_outage_and_is_asked_anew_next_time(tmp_path, monkeypatch, reply, tries, cause):
    monkeypatch.setattr(server, "FIRST_WAIT_SECONDS", 0)
    replies = [{"result": [[HIT]]}, *[reply] * tries]
    with serving(lambda *_: replies.pop()) as url:
        built = with_corpus(tmp_path, None, retriever={"use": "server", "url": url, "retries": 1})
        with pytest.raises(Outage, match=cause):
            built.shown("search", "elm")
        assert titles(built.shown("search", "elm")) == ["Port Elm"]


def test_a_server_is_refused_for_the_generated_pages_which_it_cannot_have():
    with serving(lambda *_: {}) as url, pytest.raises(InputError, match=r"give env\.questions"):
        build_environment({"name": "search", "retriever": {"use": "server", "url": url}})


class Backwards(Retriever):
    def open(self, corpus, folder):
        return lambda query, limit: corpus.passages[::-1]


def test_a_retriever_of_ones_own_is_searched_and_changes_no_task(tmp_path):
    options = {"pages": 50, "walks": 20}
    own = build(tmp_path, retriever="tests.envs.search.test_retrievers:Backwards", **options)
    assert titles(own.shown("search", "anything")) == sorted(own.pages, reverse=True)[:3]
    assert own.tasks == build(tmp_path, **options).tasks


def test_bm25_does_not_start_jax_which_would_take_the_gpus_memory(tmp_path):
    (tmp_path / "jax").mkdir()
    (tmp_path / "jax/__init__.py").touch()
    (tmp_path / "jax/lax.py").write_text("def top_k(*_): raise SystemExit('started')")
    program = "from upturn.envs.search.retrievers import bm25; bm25._bm25s().BM25(); import jax.lax"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert subprocess.run([sys.executable, "-c", "import bm25s"], cwd=tmp_path, check=False).returncode
