"""How a question speaks of a table or a column: `tbl_InvoiceLines` is "invoice line"."""

import re

_TABLE_AFFIXES = {"t", "tb", "tbl", "table", "dim", "fact", "v", "vw", "list", "data", "info", "records", "master"}
_IRREGULAR = {"person": "people", "child": "children", "man": "men", "woman": "women", "movie": "movies"}
_UNCHANGING = {"series", "species", "news", "staff", "equipment", "aircraft", "faculty"}


def name_words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return [word for word in re.split(r"[\s_.\-]+", spaced.lower()) if word] or [name]


def table_label(name: str) -> str:
    words = name_words(name)
    if len(words) > 1 and words[0] in _TABLE_AFFIXES:
        words = words[1:]
    if len(words) > 1 and words[-1] in _TABLE_AFFIXES:
        words = words[:-1]
    return " ".join([*words[:-1], singular(words[-1])])


def column_labels(table: str, columns: tuple[str, ...]) -> dict[str, str]:
    """Labels without a prefix that only repeats the table: in `book`, `book_title` and `b_title` are "title"."""
    owner = table_label(table).split()
    labels = {}
    for column in columns:
        words = name_words(column)
        if words[: len(owner)] == owner and len(words) > len(owner):
            words = words[len(owner) :]
        elif len(words) > 1 and len(words[0]) <= 3 and owner[0].startswith(words[0]):
            words = words[1:]
        labels[column] = " ".join(words)
    shortened = list(labels.values())
    return {c: label if shortened.count(label) == 1 else " ".join(name_words(c)) for c, label in labels.items()}


def plural(label: str) -> str:
    head, _, word = label.rpartition(" ")
    if word in _IRREGULAR:
        word = _IRREGULAR[word]
    elif word in _UNCHANGING or not (word.isascii() and word.isalpha()):
        pass
    elif re.search(r"[^aeiou]y$", word):
        word = word[:-1] + "ies"
    else:
        word += "es" if re.search(r"(s|x|z|ch|sh)$", word) else "s"
    return f"{head} {word}".lstrip()


def singular(word: str) -> str:
    for one, many in _IRREGULAR.items():
        if word == many:
            return one
    if word in _UNCHANGING or len(word) < 4 or re.search(r"(ss|us|is)$", word):
        return word
    if word.endswith("ies"):
        return word[:-3] + "y"
    return word[:-2] if re.search(r"(ss|x|ch|sh)es$", word) else word.removesuffix("s")
