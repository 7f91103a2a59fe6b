import gzip
import json

import pandas as pd
import pytest

from upturn.errors import InputError
from upturn.store.folders import split_named
from upturn.store.formats import limits
from upturn.store.sources import read_source

FIELDS = {"question": ("problem",), "answer": ("solution", "ground_truth")}
ROWS = [{"question": 'Café, "or" not?\nSay.', "answer": 18}, {"question": "Half?", "answer": 0.5}]
TEXTS = [(ROWS[0]["question"], "18"), ("Half?", "0.5")]
LINE = json.dumps(ROWS[1])
WRITERS = {
    "rows.csv": lambda frame, path: frame.to_csv(path),
    "rows.tsv": lambda frame, path: frame.to_csv(path, sep="\t", encoding="utf-16", index=False),
    "rows.json": lambda frame, path: frame.to_json(path),
    "rows.jsonl.gz": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "rows.xlsx": lambda frame, path: frame.to_excel(path),
    "rows.parquet": lambda frame, path: frame.to_parquet(path),
}


def texts(source, columns=None):
    rows = [row for rows in read_source(str(source), FIELDS, columns).values() for row in rows]
    return [(row.text("question", required=True), row.text("answer")) for row in rows]


def splits(source, columns=None):
    return {name: [row.split for row in rows] for name, rows in read_source(str(source), FIELDS, columns).items()}


def folder_of(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_rows(tmp_path, name):
    frame = pd.DataFrame(ROWS).astype(str).set_axis(["Problem", "groundTruth"], axis=1)
    WRITERS[name](frame.replace("18.0", "18"), tmp_path / name)
    assert texts(tmp_path / name) == TEXTS


@pytest.mark.parametrize("name", WRITERS)
def test_verls_layout_is_found_in_every_format(tmp_path, name):
    rows = [
        {
            "prompt": [{"role": "system", "content": "Think."}, {"role": "user", "content": question}],
            "solution": "A long story.",
            "reward_model": {"style": "rule", "ground_truth": answer},
            "extra_info": {"split": "test"},
        }
        for question, answer in TEXTS
    ]
    pd.DataFrame(rows).to_parquet(tmp_path / "verl.parquet")
    WRITERS[name](pd.read_parquet(tmp_path / "verl.parquet"), tmp_path / name)
    assert texts(tmp_path / name) == TEXTS
    assert splits(tmp_path / name) == {name: ["test", "test"]}


def test_a_mapped_column_wins_over_a_usual_one_and_may_be_nested(tmp_path):
    row = {"question": "17", "Die Frage": "Wie viel?", "meta": {"gold": [{"text": "3"}]}}
    folder_of(tmp_path, {"rows.jsonl": json.dumps(row)})
    assert texts(tmp_path, {"question": "Die Frage", "answer": "meta.gold.0.text"}) == [("Wie viel?", "3")]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"answer": "golt"}, r"env\.columns\.answer is golt, but no row has it.*gold"),
        ({"anwser": "gold"}, "there is no field anwser.*answer"),
        ({}, r"line 1: there is no question; the row has frage, gold.*env\.columns\.question"),
    ],
)
def test_a_column_that_is_missing_is_named_with_the_remedy(tmp_path, columns, message):
    folder_of(tmp_path, {"rows.jsonl": '{"Frage": "Wie viel?", "gold": 3}'})
    with pytest.raises(InputError, match=message):
        texts(tmp_path / "rows.jsonl", columns)


def test_a_rows_own_split_counts_before_its_files_name(tmp_path):
    folder_of(
        tmp_path, {"train.csv": "question,split\na,Dev\nb,\n", "test/part-0.jsonl.gz": gzip.compress(LINE.encode())}
    )
    assert splits(tmp_path) == {"test/part-0.jsonl.gz": ["test"], "train.csv": ["validation", "train"]}


def test_a_split_column_that_means_something_else_can_be_turned_off(tmp_path):
    folder_of(tmp_path, {"rows.csv": "question,split\na,50/50\n"})
    with pytest.raises(InputError, match=r"line 2: split is '50/50'.*env\.columns\.split"):
        splits(tmp_path)
    assert splits(tmp_path, {"split": ""}) == {"rows.csv": [None]}


@pytest.mark.parametrize(
    ("name", "split"),
    [
        ("gsm8k_train-00000-of-00002.parquet", "train"),
        ("myTestSet.csv", "test"),
        ("eval.jsonl", "validation"),
        ("math_eval_test.json", "test"),
        *((name, None) for name in ("HumanEval.jsonl.gz", "latest.csv", "train_test.csv", "contest.csv")),
    ],
)
def test_a_name_gives_a_split_only_by_a_whole_word(name, split):
    assert split_named(name) == split


def test_a_folders_litter_is_skipped_and_a_table_that_is_not_read_is_announced(tmp_path, caplog):
    litter = ["~$rows.xlsx", "._rows.jsonl", "__MACOSX/rows.jsonl", "dataset_info.json", "notes.txt", "README.md"]
    others = {"prices.csv": "item,price\nnail,2\n", "more.ods": "PK"}
    folder_of(tmp_path, {"rows.jsonl": LINE} | dict.fromkeys(litter, "A question, perhaps.") | others)
    assert texts(tmp_path) == TEXTS[1:]
    assert [name for name in (*litter, *others) if name in caplog.text] == list(others)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"train.jsonl": LINE, "test.csv": "Frage,Antwort\na,b\n"}, r"test\.csv: found no header row"),
        ({"a.jsonl": LINE, "b.jsonl": LINE[:-1]}, r"b\.jsonl, line 1: this is not JSON"),
        ({"a.jsonl": LINE, "b.txt": "question\tanswer\na\tb\tc\n"}, r"b\.txt, line 2: more cells"),
        ({"a.parquet": "version https://git-lfs.github.com/spec/v1"}, "git lfs pull"),
        ({"a.png": "x"}, "the folder has no CSV"),
        ({"a.csv": "question,answer\n"}, "has no rows"),
    ],
)
def test_a_folder_is_refused_rather_than_read_in_part(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        texts(folder_of(tmp_path, files))


def test_the_limit_on_rows_is_for_all_files_together(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 1)
    with pytest.raises(InputError, match="more rows than the limit"):
        texts(folder_of(tmp_path, {"a.jsonl": LINE, "b.jsonl": LINE}))


def test_a_folder_that_datasets_saved_keeps_its_splits(tmp_path):
    from datasets import Dataset, DatasetDict

    rows = Dataset.from_list(ROWS[1:])
    DatasetDict(train=rows, test=rows).save_to_disk(tmp_path)
    assert list(splits(tmp_path).values()) == [["test"], ["train"]]
    assert texts(tmp_path) == TEXTS[1:] * 2


def test_a_cloned_data_set_follows_its_card(tmp_path, caplog):
    card = "---\nconfigs:\n- config_name: default\n  data_files:\n  - {split: test, path: 'data/a*'}\n---\n# Quiz"
    folder_of(tmp_path, {"README.md": card, "data/a1.jsonl": LINE, "raw/a1.jsonl": LINE})
    assert splits(tmp_path) == {"data/a1.jsonl": ["test"]}
    assert "not read: raw/a1.jsonl" in caplog.text


@pytest.mark.parametrize(
    ("source", "message"),
    [("owner/quiz", "write hf://owner/quiz"), ("http://me:secret@127.0.0.1/a.csv", "an address is not read")],
)
def test_nothing_is_fetched_unless_it_is_named_as_a_data_set(source, message):
    with pytest.raises(InputError, match=message) as raised:
        texts(source)
    assert "secret" not in str(raised.value)
