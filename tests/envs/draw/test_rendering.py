import socket
from contextlib import closing

import pytest

from upturn.envs.draw.rendering import NotDrawn, Renderer
from upturn.errors import InputError
from upturn.sandboxes.bubblewrap import Bubblewrap

DISC = '<circle cx="5" cy="5" r="3" fill="red"/>'
BARS = "plt.bar([1,2],[3,4])"


def drawn(environment, *codes):
    return environment.scored(codes, None)[0]


@pytest.mark.parametrize(
    "code",
    [
        f'<svg viewBox="0 0 10 10">{DISC}</svg>',
        f'<?xml version="1.0"?>\n<!DOCTYPE svg><svg width="10" height="10">{DISC}</svg>',
        '<svg width="1in" height="1in"><circle cx="48" cy="48" r="28.8" fill="#f00"/></svg>',
        f'<defs><g id="a">{DISC}</g></defs><use xlink:href="#a"/><script>alert(1)</script>',
    ],
)
def test_bare_elements_and_whole_documents_draw_alike(draw, code):
    assert draw().scored([code], drawn(draw(), DISC))[1] > 0.995


def test_text_is_drawn_in_any_font(draw):
    assert drawn(draw(), '<text y="8" font-size="8" font-family="Arial">A</text>') != drawn(draw(), "<g/>")


@pytest.mark.parametrize(
    ("code", "told"),
    [
        ('<image href="data:image/png;base64,AAAA"/>', "<image> is not allowed"),
        ('<s:image xmlns:s="http://www.w3.org/2000/svg" href="#a"/>', "<image> is not allowed"),
        ('<filter id="f"><feImage href="target.png"/></filter>', "<feImage> is not allowed"),
        ('<use xlink:href="other.svg#a"/>', "an href must name"),
        ('<!DOCTYPE svg [<!ENTITY a SYSTEM "target.png">]><svg>&a;</svg>', "bad SVG in line 1"),
        ("<g>\n<circle r=3/>", "bad SVG in line 2"),
        ("<g>\ud800</g>", "not valid text"),
        ("<g>" * 2000 + "</g>" * 2000, "nested too deeply"),
        ("a circle", "no SVG element"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_svg_that_is_refused(draw, code, told):
    with pytest.raises(NotDrawn, match=told):
        drawn(draw(), code)


def test_a_script_may_save_and_close_its_figure_and_its_random_numbers_are_seeded(draw):
    plots = draw(language="matplotlib")
    script = f"import matplotlib.pyplot as plt\n{BARS}\nprint('hi')\nplt.savefig('a.png')\nplt.close()"
    assert drawn(plots, script) == drawn(plots, BARS)
    assert drawn(plots, "plt.plot(np.random.rand(9))") == drawn(plots, "plt.plot(np.random.rand(9)) ")
    assert drawn(plots, f"plt.figure(figsize=(7,3))\n{BARS}").size == (128, 128)


def test_plotting_code_reaches_neither_files_nor_the_network(draw, tmp_path):
    (planted := tmp_path / "target.png").write_bytes(b"x")
    with socket.create_server(("127.0.0.1", 0)) as server:
        for code, told in {
            f"x = 1\nopen({str(planted)!r})": r"FileNotFoundError.*\(line 2\)",
            f"import socket; socket.create_connection({server.getsockname()})": "ConnectionRefusedError",
            "import os; os.fork()": "BlockingIOError",
            "bytearray(2**31)": "MemoryError",
            "import os; os._exit(0)": "without a picture",
            "plt.bar(": "SyntaxError",
        }.items():
            with pytest.raises(NotDrawn, match=told):
                drawn(draw(language="matplotlib"), code)


def test_a_drawing_leaves_nothing_for_the_next(draw):
    plots = draw(language="matplotlib")
    drawn(plots, "plt.rcParams['figure.facecolor'] = 'red'; plt.mark = 1")
    assert drawn(plots, f"assert not hasattr(plt, 'mark')\n{BARS}") == drawn(plots, BARS)
    drawn(plots, "open('left', 'w').close()")
    with pytest.raises(NotDrawn, match="FileNotFoundError"):
        drawn(plots, "open('left')")


def test_a_drawing_that_takes_too_long_is_ended_and_the_next_is_drawn():
    start = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 10 10">'
    slow = '<filter id="f"><feTurbulence baseFrequency="0.1" numOctaves="900"/></filter>'
    slow += '<rect width="10" height="10" filter="url(#f)"/>' * 200
    with closing(Renderer(Bubblewrap(python="upturn", seconds=4.0), "svg", 256)) as render:
        with pytest.raises(NotDrawn, match="ran for too long"):
            render(f"{start}{slow}</svg>")
        assert render(f"{start}{DISC}</svg>").picture().getpixel((128, 128)) == (255, 0, 0)


def test_a_sandbox_without_the_renderer_is_refused():
    with pytest.raises(InputError, match=r"No module named 'resvg_py'.*python: upturn"):
        Renderer(Bubblewrap(), "svg", 64).check()
