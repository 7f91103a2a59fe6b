import os
import sqlite3
from contextlib import closing
from functools import cache, partial
from pathlib import Path

import pytest
from hypothesis import settings

from tests.servers import forget_outside_servers
from upturn.project.quiet import stop_telemetry

stop_telemetry()
os.environ |= {
    "HF_HUB_OFFLINE": "1",
    "OMP_NUM_THREADS": "1",
    "TRL_EXPERIMENTAL_SILENCE": "1",
}
DEVICE = os.environ.get("UPTURN_TEST_DEVICE", "cpu")
if DEVICE == "cpu":
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
forget_outside_servers()
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def reply_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("UPTURN_REPLY_CACHE", folder := str(tmp_path_factory.mktemp("replies")))
    return folder


@pytest.fixture(autouse=True)
def no_feature_files(monkeypatch):
    """A stage that runs in this process would leave its project's folder to the later tests."""
    monkeypatch.setenv("UPTURN_FEATURE_CACHE", "")
    monkeypatch.delenv("UPTURN_FEATURE_CACHE")  # Now it is removed again after the test.


@pytest.fixture
def device():
    """Of the tests marked `gpu`, which `make gpu-check` runs on CUDA."""
    return DEVICE


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory):
    from tests.tiny import save_model

    return cache(lambda *names, **options: save_model(tmp_path_factory.mktemp("model"), *names, **options))


@pytest.fixture(scope="session")
def vision_folder(tmp_path_factory):
    def save(family="idefics3", **options):
        from tests.tiny_vision import save_vision_model

        return save_vision_model(tmp_path_factory.mktemp("vision"), family, **options)

    return cache(save)


@pytest.fixture(scope="session")
def seeing_policy(vision_folder):
    from tests.doubles import nudge
    from upturn.engines.policy import Policy
    from upturn.settings import ModelSettings

    def make(family="idefics3", **options):
        own = {"name": str(vision_folder(family)), "precision": "fp32", "lora_rank": 4, "vision": True}
        return nudge(Policy(ModelSettings(**own | options)))

    return make


@pytest.fixture(scope="session")
def seeing(vision_folder):
    """A renderer that takes images."""
    from upturn.engines.policy import load_renderer
    from upturn.settings import ModelSettings

    return load_renderer(ModelSettings(name=str(vision_folder())))


@pytest.fixture(scope="session")
def bench(model_folder, vision_folder, tmp_path_factory):
    from tests.bench import Bench

    long = {"max_position_embeddings": 60_000}
    return Bench(model_folder("llama", **long), tmp_path_factory.mktemp("bench"), partial(vision_folder, **long))


@pytest.fixture(scope="session")
def make_policy(model_folder):
    from tests.doubles import nudge
    from upturn.engines.policy import Policy
    from upturn.settings import ModelSettings

    def make(architecture="llama", config=None, **options):
        name = str(model_folder(architecture, **config or {}))
        return nudge(Policy(ModelSettings(**{"name": name, "precision": "fp32", "lora_rank": 4} | options)))

    return make


@pytest.fixture(scope="session")
def tokenizer():
    from tests.tiny import tokenizer_for

    return tokenizer_for()


@pytest.fixture
def make_database(tmp_path):
    def make(script, name="shop.sqlite"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(script)
        return path

    return make


@pytest.fixture
def shop_script():
    makers = [f"({n}, 'Maker {n}', '{['Oslo', 'Lima', 'Rome'][n % 3]}')" for n in range(1, 10)]
    colors = ["red", "blue", "blue", "green"]
    items = [f"({n}, 'Item {n}', '{colors[n % 4]}', {n * 7 % 61}, {n % 9 + 1})" for n in range(1, 51)]
    return f"""
        CREATE TABLE maker (id INTEGER PRIMARY KEY, name TEXT, city TEXT);
        CREATE TABLE item (id INTEGER PRIMARY KEY, title TEXT, color TEXT, price INTEGER, maker_id REFERENCES maker);
        INSERT INTO maker VALUES {", ".join(makers)};
        INSERT INTO item VALUES {", ".join(items)};
    """


@pytest.fixture
def shop(make_database, shop_script):
    return make_database(shop_script)


@pytest.fixture
def real_data():
    """A folder with copies of Spider, BIRD and Chinook, which are not part of this repository."""
    folder = Path(os.environ.get("UPTURN_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not (folder / "spider").is_dir():
        pytest.skip("UPTURN_TEST_DATA does not name the third-party data")
    return folder
