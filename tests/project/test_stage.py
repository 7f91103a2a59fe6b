from pathlib import Path

import pytest

from upturn.project.layout import STAGES
from upturn.project.plan import plan_file
from upturn.project.scaffold import template_folder
from upturn.project.stage import stage_files
from upturn.settings import round_map
from upturn.store.yaml import read_yaml


@pytest.mark.parametrize("name", STAGES)
def test_work_is_keyed_on_the_files_that_dvc_watches(name):
    entry = read_yaml(template_folder() / "dvc.yaml")["stages"][name]
    declared = entry.get("do", entry)

    def paths(key):
        start = round_map(2)["2"]["start"]
        return [Path(text.replace("${key}", "2").replace("${item.start}", start)) for text in declared[key]]

    inputs, output = stage_files(name, 2 if "do" in entry else 0, 2)
    assert paths("outs") == [output]
    assert all(own.is_relative_to(dep) for own, dep in zip([plan_file(name), *inputs], paths("deps"), strict=True))
