import io

import pytest
from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, NameObject, StreamObject

from tests.envs.search.playing import with_corpus
from upturn.envs.search import markup
from upturn.errors import InputError

NOTE = "# Café Noir\n\nIt was opened by [its owner](people/ann.html) in\n1999, for €5.\n"
PAGE = "<html><head><meta charset='{}'><title>{}</title></head><body><p>{}</p></body></html>"


def pdf(*lines, password=None):
    writer, stream, saved = PdfWriter(), StreamObject(), io.BytesIO()
    page = writer.add_blank_page(300, 300)
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    fonts = {NameObject("/F"): DictionaryObject({NameObject(key): NameObject(name) for key, name in font.items()})}
    page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): DictionaryObject(fonts)})
    stream.set_data(f"BT /F 9 Tf 12 TL 9 200 Td {' '.join(f'({line}) Tj T*' for line in lines)} ET".encode())
    page.replace_contents(stream)
    if password:
        writer.encrypt(password)
    writer.write(saved)
    return saved.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(files):
        for name, content in files.items():
            (path := tmp_path / "docs" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return with_corpus(tmp_path, tmp_path / "docs")

    return read


def test_each_file_is_a_page_and_links_between_files_are_kept(read):
    html = """<title>Site</title><nav>Menu</nav><script>let x</script><h1>Ann Lee</h1><!-- draft -->
        <p>She runs <a href="../cafe.md#top">Café Noir</a> &amp; <a href="https://example.org">a blog</a>.</p>
        <table><tr><td>Born<td>1970</table>"""
    files = {
        "cafe.md": NOTE,
        "people/ann.html": html,
        "old_notes.txt": "Ask [[ann]].",
        "plan.pdf": pdf("A ren-", "ewal."),
    }
    assert read(files).pages == {
        "Ann Lee": ["She runs [[Café Noir]] & a blog.\nBorn; 1970"],
        "Café Noir": ["It was opened by [[Ann Lee|its owner]] in 1999, for €5."],
        "old notes": ["Ask [[Ann Lee]]."],
        "plan": ["A renewal."],
    }


def test_markup_that_only_looks_like_html_loses_no_text(read):
    files = {
        "guide.md": "Put a <script> in <name>.<br>It is <b>safe</b>.\n\nEnd it with `</script>`.",
        "word.html": "<p><![if !lists]>One<![endif]> <![odd]>two<![ 3 ]> <!--[if IE]>no<![endif]-->three</p>",
    }
    assert read(files).pages == {
        "guide": ["Put a <script> in <name>.\nIt is safe.\nEnd it with </script>."],
        "word": ["One two three"],
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_a_note_reads_the_same_however_an_editor_saved_it(read, encoding, ending):
    pages = read({"CAFE.MD": NOTE.replace("\n", ending).encode(encoding)}).pages
    assert pages == {"Café Noir": ["It was opened by its owner in 1999, for €5."]}


@pytest.mark.parametrize(
    ("declared", "saved", "text"),
    [
        ("windows-1251", "cp1251", "Москва"),
        ("shift_jis", "shift_jis", "東京の天気は晴れです"),
        ("iso-8859-1", "cp1252", "It’s €5"),
        ("iso-8859-1", "utf-8", "Café"),
        ("utf-8", "utf-16", "Café"),
    ],
)
def test_a_web_page_is_read_in_the_encoding_that_it_really_has(read, declared, saved, text):
    assert read({"a.html": PAGE.format(declared, "Title", text).encode(saved)}).pages == {"Title": [text]}


def test_front_matter_gives_the_title_and_its_other_fields_stay(read):
    pages = read({"a.md": '---\ntitle: "Billing"\nowner: Ann Lee\n---\n# Billing\nIt sends invoices.'}).pages
    assert pages == {"Billing": ["owner: Ann Lee\nIt sends invoices."]}


def test_files_with_one_title_stay_apart(read):
    assert list(read({"a/x.md": "# Setup\nOne.", "b/x.md": "# Setup\nTwo."}).pages) == [
        "Setup (a/x.md)",
        "Setup (b/x.md)",
    ]


def test_files_that_give_no_text_are_counted_and_named(read, caplog):
    built = read({"a.md": NOTE, "scan.pdf": pdf(), "logo.png": b"\x89PNG", ".DS_Store": b"\0"})
    assert built.found.dropped == {"file with no text": 1, "file of another kind": 1}
    assert "scan.pdf" in caplog.text and "logo.png" in caplog.text


def test_only_the_main_part_of_a_page_is_read_if_it_has_one(read):
    html = "<header><h1>Site</h1></header><div role=main><h1>Usage<a href=#usage>¶</a></h1>Run it.</div>Imprint"
    assert read({"a.html": html}).pages == {"Usage": ["Run it."]}


@pytest.mark.parametrize("tag", ["<h1>", "<a href=b.html>"])
def test_a_heading_or_a_link_that_is_never_closed_loses_no_text(read, tag):
    text = "Many words. " * 30 + "The end."
    assert read({"a.html": tag + text, "b.html": "B."}).pages["a"][0].endswith(text)


def test_a_log_loses_its_colour_codes_and_stray_bytes(read):
    text = "The nightly build passed on every machine that it was tried on."
    assert read({"log.txt": f"\x1b[1;32m{text}\x1b[0m\0"}).pages == {"log": [text]}


def test_a_folder_with_nothing_that_can_be_read_is_refused(read):
    with pytest.raises(InputError, match="docs: the folder has no file of text, Markdown, HTML or PDF"):
        read({"report.docx": b"PK"})


def test_a_table_that_excel_saved_as_text_is_no_document(read):
    assert read({"pages.txt": "Title\tText\r\nAnn\tShe paints.\r\n".encode("utf-16")}).pages == {"Ann": ["She paints."]}


def test_thousands_of_unclosed_tags_are_read(read):
    assert read({"deep.html": "<b>" * 3000 + "Bottom."}).pages == {"deep": ["Bottom."]}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("cut.pdf", pdf("Text.")[:90], "damaged"),
        ("locked.pdf", pdf("Text.", password="x"), "password"),
        ("large.txt", "x" * 5000, "larger than the limit"),
        ("binary.txt", b"PK\x03\x04\x14\0\0\0\x08\0", "not text"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_file_that_cannot_be_read_is_refused_by_its_name(read, monkeypatch, name, content, cause):
    monkeypatch.setattr(markup, "MAX_DOCUMENT_BYTES", 4096)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read({name: content})
