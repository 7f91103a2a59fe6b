"""Which Chromium is run, and how."""

import json
import os
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from upturn.errors import InputError
from upturn.processes import HOST

SHELL = "chromium-headless-shell"  # It makes no window for a context, which nearly halves the cost of an episode.
WHOLE_BROWSERS = ("chromium", "chromium-browser", "google-chrome")
INHERITED = ("HOME", "LANG", "LC_ALL", "LD_LIBRARY_PATH", "FONTCONFIG_FILE", "FONTCONFIG_PATH")
OPENERS = ("xdg-open", "xdg-email")  # Chromium hands them the links that it cannot follow, such as mailto.
# This list takes the place of Playwright's, so it repeats those of its entries that matter here.
DISABLED_FEATURES = (
    *("AvoidUnnecessaryBeforeUnloadCheckSync", "DestroyProfileOnBrowserClose", "PaintHolding", "LensOverlay"),
    *("HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable", "ThirdPartyStoragePartitioning", "Translate"),
    # These use the network.
    *("MediaRouter", "DialMediaRouteProvider", "OptimizationHints", "NetworkTimeServiceQuerying", "AimEnabled"),
    *("PreconnectToSearch", "AutofillServerCommunication", "WebRtcHideLocalIpsWithMdns"),
    # These start processes or frames for each context that no page needs.
    *("WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup", "PreloadTopChromeWebUI", "InitialWebUI"),
    *("WebUIReloadButton", "SpareRendererForSitePerProcess", "RenderDocument"),
)
FLAGS = (
    f"--disable-features={','.join(DISABLED_FEATURES)}",
    # What could go round the proxy: DNS and UDP.
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}",
    "--disable-quic",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",  # The headless shell's spelling.
    # For equal pixels.
    "--disable-gpu",
    "--disable-partial-raster",
    "--disable-smooth-scrolling",
)


@dataclass(frozen=True)
class Program:
    path: str | None  # None: Playwright's own download.
    sandbox: bool | None  # None: where the machine allows it.
    heap_megabytes: int

    @property
    def flags(self) -> list[str]:
        return [*FLAGS, f"--js-flags=--max-old-space-size={self.heap_megabytes}"]


def find_chromium(named: str | None) -> str | None:
    """None stands for Playwright's own download."""
    if not (playwright := find_spec("playwright")):
        raise InputError("env.name is browser, which needs the package playwright; install upturn's extra [browser]")
    if named:
        if not (path := shutil.which(Path(named).expanduser())):
            raise InputError(f"env.chromium is {named}, but there is no such program")
        return str(path)
    if _has_download(Path(playwright.origin or "").parent / "driver" / "package"):
        return None
    if not (found := next(filter(None, map(shutil.which, (SHELL, *WHOLE_BROWSERS))), None)):
        raise InputError(
            f"env.name is browser, but there is no Chromium; run `playwright install {SHELL}`, install the system's "
            f"package {SHELL} or chromium, or name the program as env.chromium"
        )
    return found


def variables_in(folder: Path) -> dict[str, str | float | bool]:
    """Chromium's environment: none of the user's keys, its own files in `folder`, and openers there that do nothing."""
    for opener in OPENERS:
        (folder / opener).symlink_to(shutil.which("false") or "/bin/false")
    inherited = {name: os.environ[name] for name in INHERITED if name in os.environ}
    path = os.pathsep.join([str(folder), os.environ.get("PATH", os.defpath)])
    return {**inherited, "PATH": path, "XDG_CONFIG_HOME": str(folder), "TMPDIR": str(folder)}


def _has_download(driver: Path) -> bool:
    """Playwright itself could only say so after a start of its driver."""
    usual = "~/Library/Caches" if sys.platform == "darwin" else os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    named = os.environ.get("PLAYWRIGHT_BROWSERS_PATH") or f"{usual}/ms-playwright"
    folder = driver / ".local-browsers" if named == "0" else Path(named).expanduser()
    with suppress(OSError, LookupError, ValueError):
        revisions = {
            own["name"]: own["revision"] for own in json.loads((driver / "browsers.json").read_text())["browsers"]
        }
        return (folder / f"chromium_headless_shell-{revisions[SHELL]}" / "INSTALLATION_COMPLETE").exists()
    return False
