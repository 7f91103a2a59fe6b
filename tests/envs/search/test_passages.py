from hypothesis import given
from hypothesis import strategies as st

from upturn.envs.search.corpus import Corpus
from upturn.envs.search.passages import Passage, cut, sentences, tidy


@given(st.text("ab A.?\n[]|。", max_size=400), st.integers(20, 60))
def test_cutting_loses_no_text_and_keeps_to_the_length(text, chars):
    passages = cut("Title", text, chars)
    assert "".join("".join(p.text for p in passages).split()) == "".join(tidy(text).split())
    assert all(0 < len(p.text) <= chars and "\n\n" not in p.text for p in passages)


def test_a_sentence_does_not_end_at_an_initial_or_inside_a_link():
    text = "Dr. J. Smith wrote [[Help! I Am Lost]]. It sold well."
    assert list(sentences(text)) == ["Dr. J. Smith wrote [[Help! I Am Lost]]. ", "It sold well."]


def test_a_title_is_mentioned_only_where_it_is_written_as_a_name():
    corpus = Corpus(Passage(title, "x") for title in ("The End", "New York", "York", "Chicago (band)", "Dune (novel)"))
    text = "In the end, New York beat Chicago. See [[dune|a book]]."
    assert [mention.page for mention in corpus.mentions(text)] == ["New York", "Dune (novel)"]
