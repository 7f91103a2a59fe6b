"""What the agent sees of a user's site, and what it can do there."""

import time

import pytest

from tests.envs.browser.sites import shown, site

FORM = """<nav><a href=/two>Home</a></nav><h1>Sign <em>up</em></h1><p hidden>Secret</p><form action=/two>
<label>Name: <input name=n value=old></label><br><select aria-label=Size name=s><option>S<option>L</select><br>
<label><input type=checkbox name=c> News</label></form>
<table><tr><th>Item<th>Do<tr><td>Tea<td><button>Add</button><tr><td>Jam<td><button onclick="this.remove()">Add</button>
</table><iframe src=/inner></iframe>"""
TREE = """at /form
navigation
 link [Home]
heading Sign up
textbox [Name:] = old
combobox [Size] = S (of S, L)
checkbox [News]
table
 Item | Do
 Tea | button [Add]
 Jam | button [Add #2]
iframe
 button [Inside]"""
PAGES = {
    "/form": FORM,
    "/inner": "<button onclick=\"this.textContent='Pressed'\">Inside</button>",
    "/two": "Second <button onclick=window.close()>Shut</button>",
    "/slow": lambda *_: time.sleep(0.4) or {"word": "Late"},
    "/file": (200, b"x", {"Content-Disposition": "attachment; filename=x.bin"}),
    "/nuisances": """<button onclick="this.textContent = confirm('Sure?')">Ask</button><a href=/file>Get</a>
        <input type=file aria-label=Put><button onclick=print()>Print</button><a href=/two target=_blank>New</a>
        <button onclick="fetch('/slow').then(r => r.json()).then(r => this.textContent = r.word)">Load</button>
        <script>onbeforeunload = event => event.preventDefault()</script>""",
    "/long": "".join(f"<p>Line {number}" for number in range(60)),
}


@pytest.fixture(scope="module")
def world():
    with site(PAGES, shown_chars=300) as world:
        yield world


def test_a_form_is_read_and_filled_by_names(world):
    calls = ["type Size: l", "click news", "click button [Add #2]", "click Inside", "type Name:: a: b", "press enter"]
    first, *_, filled, sent, back = shown(world, "/form", *calls, "back")
    assert first == TREE and back.startswith("at /form\n")
    assert all(words in filled for words in ("[Name:] = a: b", "= L", "[News] checked", "Jam |\n", "[Pressed]"))
    assert sent.startswith("at /two?n=a%3A+b&s=L&c=on\nSecond")


def test_bad_calls_are_refused_and_nothing_written_is_run(world):
    script = "\"'`); document.write('Run'); //"
    errors = {
        "click nav > a": "the page has no [nav > a]",
        "type no colon": "write a field's name, a colon and the text",
        "type Home: x": "not a field",
        f"type Size: {script}": "no such choice",
        "press Control+O": "the keys are Enter",
        "scroll left": "scroll up or down",
        "back": "there is no earlier page",
    }
    _, *refused, typed = shown(world, "/form", *errors, f"type Name:: {script}")
    assert all(text.startswith(f"Error: {cause}") for text, cause in zip(refused, errors.values(), strict=True))
    assert typed == TREE.replace("= old", f"= {script}")


def test_dialogs_downloads_popups_and_slow_requests_hang_nothing(world):
    calls = ["click Ask", "click Get", "click Put", "click Print", "click Load", "click New", "click Shut", "goto /two"]
    _, asked, *same, loaded, popup, shut, left = shown(world, "/nuisances", *calls)
    assert asked.startswith("dialog: Sure?\nat /nuisances\nbutton [true]") and set(same) == {asked.partition("\n")[2]}
    assert "[Late]" in loaded and shut == loaded and popup == left and left.startswith("at /two\n")


def test_a_long_page_comes_in_parts(world):
    first, second, last, again = shown(world, "/long", "scroll down", "scroll down", "scroll up")
    assert first.endswith("Line 37\n(part 1 of 2; scroll for more)") and second.startswith("at /long\nLine 38\n")
    assert last == second and again == first
