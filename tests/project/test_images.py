"""A project with a tiny vision model: its stages in this process, and all that shows or loads their results."""

import json
import sys

import pytest
import transformers
from PIL import Image as Pillow

from tests.project.helpers import make_project, mlflow_runs, run_stages
from tests.tiny_vision import noise
from upturn.errors import InputError
from upturn.export import export
from upturn.project import layout
from upturn.project.check import check
from upturn.project.params import load_settings
from upturn.project.reporting import report_page
from upturn.project.scaffold import preset_settings
from upturn.project.tracking.publishing import publish_or_fail
from upturn.store.tables import read_groups, read_tasks

ZOOM = {"env.name": "zoom", "env.count": 12, "env.validation_share": 0.2, "episode.max_reply_tokens": 24}
ZOOM |= {"sft.demonstrations": 2, "rl.steps_per_round": 2, "evaluation.blank_observations": "images"}


def test_images_reach_every_output(tmp_path, vision_folder, model_folder, monkeypatch):
    import mlflow

    monkeypatch.chdir(folder := make_project(tmp_path / "seeing", vision_folder(), ZOOM))
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("UPTURN_FEATURE_CACHE", "")
    monkeypatch.delenv("UPTURN_FEATURE_CACHE")  # The stages set it, and it must not outlast this test.
    with pytest.raises(InputError, match=r"env shows images, but .* is loaded for text alone"):
        check(preset_settings("smoke", {"env.name": "zoom", "model.name": str(model_folder("llama"))}))
    try:
        run_stages()
        settings = load_settings()
        (first,), (blank,) = (
            read_groups(layout.EVALUATION / name)[0].episodes[0].opening[-1]["images"] for name in ("rl", "rl_blanked")
        )
        assert blank == first.blanked() and (folder / ".upturn/features").is_dir()
        assert f'"{first}": "data:image/' in report_page(settings)

        version = publish_or_fail(settings).version
        client, (run,) = mlflow_runs(folder)
        traces = client.search_traces(locations=[run.info.experiment_id])
        assert traces and all("mlflow-attachment://" in own.data.spans[0].inputs["images"][0] for own in traces)
        stored = {file.read_bytes() for file in (folder / ".upturn").rglob("attachments/*")}
        assert stored and stored <= {file.read_bytes() for file in layout.DATA.rglob("*.png")}

        registered = mlflow.pyfunc.load_model(version.source)
        asked = [
            {"role": "user", "content": [{"type": "image_url", "image_url": {"url": noise(n).url}}]} for n in (1, 2)
        ]
        assert len(set(registered.predict([[own] for own in asked]))) == 2

        export(
            settings, layout.policy_after(1), read_tasks(layout.tasks_file("test"))[0], layout.ASSETS, tmp_path / "out"
        )
    finally:
        sys.modules.pop("own_parts", None)
    processor = transformers.AutoProcessor.from_pretrained(tmp_path / "out")
    inputs = processor(text="<image>", images=[Pillow.new("RGB", (99, 99))], return_tensors="pt")
    assert inputs.input_ids.shape == (1, 7) and json.loads((tmp_path / "out/agent.json").read_text())["vision"]
    assert transformers.AutoModelForImageTextToText.from_pretrained(tmp_path / "out")(**inputs).logits.isfinite().all()
