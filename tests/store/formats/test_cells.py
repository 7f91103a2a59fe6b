import numpy as np
import pytest

from upturn.errors import InputError
from upturn.store.formats.cells import as_text, as_value


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ('["a", null]', ["a", None]),
        ("{'a': (1, -2.5), 'b': None}", {"a": [1, -2.5], "b": None}),
        (str(np.array(["a", "it's"])), ["a", "it's"]),
        (str(np.array([1, -2])), [1, -2]),
        (str({"target": np.array(["a", "b"], dtype=object)}), {"target": ["a", "b"]}),
        (" ", None),
        (float("nan"), None),
    ],
)
def test_lists_are_read_as_json_python_and_numpy_write_them(cell, expected):
    assert as_value(cell, "here", "cell") == expected


@pytest.mark.parametrize("cell", ["[1-2]", "[0, 1)", "{1, 2}", "[x, y]", "[print('run')]", "[a] or [b]", "12"])
def test_other_text_stays_text(cell):
    assert as_value(cell, "here", "cell") == cell


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (str(np.arange(2000)), "was cut to"),
        ("[" * 70 + "]" * 70, "too deeply"),
        ("[" * 9999 + "]" * 9999, "too deeply"),
    ],
    ids=["abridged", "deep", "deeper"],
)
def test_a_list_that_cannot_be_had_whole_is_refused(cell, message):
    with pytest.raises(InputError, match=message):
        as_value(cell, "here", "cell")


def test_a_number_is_the_same_text_in_every_format():
    assert [as_text(cell, "here", "cell") for cell in (18, 18.0, "18", 0.5, None)] == ["18", "18", "18", "0.5", ""]
    with pytest.raises(InputError, match="here: cell should be text"):
        as_text([18], "here", "cell")
