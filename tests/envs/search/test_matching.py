import pytest

from upturn.envs.search.matching import contains, exact_match, f1


@pytest.mark.parametrize(
    ("given", "golds", "right", "near"),
    [
        ("the  Beatles!", ["Beatles"], True, 1.0),
        ("Zoe\u0308", ["Zoë"], True, 1.0),
        ("O'Brien", ["O’Brien"], True, 1.0),
        ("NYC", ["New York", "N.Y.C."], True, 1.0),
        ("New York City", ["New York"], False, 0.8),
        ("Paris or Rome or Oslo", ["Paris"], False, 1 / 3),
        ("yes it is", ["yes"], False, 0.0),
        ("", ["The The"], False, 0.0),
        ("a", ["!!!"], False, 0.0),
    ],
)
def test_answers_are_compared_by_the_rules_of_hotpotqa(given, golds, right, near):
    assert (exact_match(given, golds), f1(given, golds)) == (right, pytest.approx(near))


def test_a_phrase_is_contained_only_as_whole_words():
    assert contains("Born in PORT-ELM.", ["port elm"])
    assert not contains("In 18210 or Newport Elm", ["1821", "port elm", "", "?"])
