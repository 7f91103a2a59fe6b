"""Pages reach the listed origins and nothing else. The other servers are these tests' own."""

import os
import select
import socket
from contextlib import closing

import pytest

from tests.envs.browser.sites import html, shown, site, task_at
from tests.envs.playing import played
from tests.servers import serving
from upturn.envs.browser.origins import Origins
from upturn.processes import HOST

BLOCKED = "Error: that address is blocked"
WAYS_OUT = """<link rel=preconnect href=OTHER><link rel=prefetch href=OTHER/p><link rel=stylesheet href=OTHER/s>
<img src=OTHER/i><img src=/hop><script src=OTHER/j></script><iframe src=OTHER/f></iframe><iframe src=/hop></iframe>
<button onclick=everything()>All</button><script>
const ended = thing => new Promise(done => thing.onerror = thing.onmessage = done);
async function everything() {
  const busy = setInterval(() => fetch("/"), 20), call = new RTCPeerConnection({iceServers: [{urls: "stun:UDP"}]});
  navigator.sendBeacon("OTHER/b");
  call.createDataChannel("x");
  const ways = await Promise.allSettled([
    fetch("OTHER/x"), fetch("/hop"), fetch("OTHER".replace("127.0.0.1", "localhost")),
    fetch("OTHER".replace("http", "https")), ended(new WebSocket("OTHER".replace("http", "ws"))),
    ended(new EventSource("OTHER/e")), ended(new Worker("/worker")), new WebTransport("https://UDP").ready,
    new Promise(done => { navigator.serviceWorker.onmessage = done; navigator.serviceWorker.register("/worker") }),
    new Promise(done => { call.onicecandidate = done; call.setLocalDescription() }),
  ]);
  clearInterval(busy);
  document.body.textContent = `Tried ${ways.length}`;
}</script>"""
WORKER = """const tell = async () => self.clients
  ? (await clients.matchAll({includeUncontrolled: true})).forEach(page => page.postMessage(0)) : postMessage(0);
fetch("OTHER/w").then(tell, tell)"""


@pytest.fixture(scope="module")
def fenced(tmp_path_factory):
    """The world, the unlisted server, a listed one, and what tells whether anything has got out."""
    folder = tmp_path_factory.mktemp("outside")
    (secret := folder / "secret.html").write_text("Secret")
    for name in ("xdg-open", "xdg-email"):
        (folder / name).write_text(f"#!/bin/sh\ntouch {folder}/opened\n")
        (folder / name).chmod(0o755)
    with (
        socket.create_server((HOST, 0)) as tcp,
        closing(socket.socket(type=socket.SOCK_DGRAM)) as udp,
        serving(lambda *_: html("Friend")) as friend,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("PATH", str(folder), prepend=os.pathsep)
        udp.bind((HOST, 0))
        other, stun = f"http://{HOST}:{tcp.getsockname()[1]}", f"{HOST}:{udp.getsockname()[1]}"
        links = {"Link": other, "Hop": "/hop", "Secure": other.replace("http", "https"), "Friend": "/to-friend"}
        links |= {"File": secret.as_uri(), "Mail": "mailto:", "Program": "upturn-test:x"}
        pages = {
            "/": "".join(f"<a href={url}>{name}</a> " for name, url in links.items())
            + f"<a href={other} target=_blank>Popup</a><form method=post action={other}><button>Post</button></form>",
            "/hop": (302, b"", {"Location": other}),
            "/to-friend": (302, b"", {"Location": friend}),
            "/ways": WAYS_OUT.replace("OTHER", other).replace("UDP", stun),
            "/worker": (200, WORKER.replace("OTHER", other).encode(), {"Content-Type": "text/javascript"}),
        }
        with site(pages, origins=[friend]) as world:
            yield world, other, friend, secret, lambda: select.select([tcp, udp], [], [], 0.1)[0]
    assert not (folder / "opened").exists()


def test_a_link_to_an_unlisted_server_is_blocked_and_one_to_a_listed_server_is_not(fenced):
    world, _, friend, _, contacted = fenced
    calls = [f"click {name}" for name in ("Link", "Hop", "Secure", "Popup", "Post", "Friend")]
    first, *blocked, allowed = shown(world, "/", *calls)
    assert blocked == [f"{BLOCKED}\n{first}"] * 5 and allowed == f"at {friend}/\nFriend" and not contacted()


def test_scripts_frames_workers_and_sockets_do_not_get_out(fenced):
    world, *_, contacted = fenced
    assert "Tried 10" in "".join(shown(world, "/ways", "click All", "press Escape")) and not contacted()


def test_files_and_other_schemes_lead_nowhere(fenced):
    world, other, _, secret, contacted = fenced
    places = [other, other.removeprefix("http:"), secret.as_uri(), "javascript:close()", "data:,x", "chrome://version"]
    first, *seen = shown(
        world, "/", *(f"goto {place}" for place in places), "click File", "click Mail", "click Program"
    )
    assert seen[:6] == [BLOCKED] * 6 and all(text.endswith(first) for text in seen[6:]) and not contacted()


def test_a_check_does_not_follow_a_redirect_out(fenced):
    world, *_, contacted = fenced
    with pytest.raises(Exception, match="GET /hop"):
        played(world, task_at("/", {"checks": [{"route": "/hop", "equals": 1}]}))
    assert not contacted()


def test_a_site_that_is_down_is_not_the_policys_fault():
    with socket.socket() as deaf:
        deaf.bind((HOST, 0))
        down = f"http://{HOST}:{deaf.getsockname()[1]}"
        with site({}, origins=[down]) as world, pytest.raises(Exception, match=f"nothing answers at {HOST}"):
            shown(world, down)


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("http://SITE.test:80/a", True),
        ("https://site.test/", False),
        ("http://site.test:81/", False),
        ("http://sub.site.test/", False),
        ("http://site.test@other.test/", False),
        ("http://other.test\\@site.test/", False),
        ("http://[site.test", False),
    ],
)
def test_an_origin_is_a_scheme_a_host_and_a_port(url, allowed):
    assert Origins(["http://site.test"]).allows(url) == allowed
