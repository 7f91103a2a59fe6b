"""A smoke run on a PostgreSQL server with 200 tables, which is started here on loopback and deleted afterwards.

    python -m benchmarks.postgres /tmp/company-agent --json
    python -m benchmarks.postgres --serve

Other arguments go to `upturn init`. With --serve it only prints how to use the server, and waits for Ctrl-C.
"""

import argparse
import json
import os
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from tests.envs.sql.company import (
    HIDDEN_NAMES,
    LISTS,
    SECRET,
    company_script,
    files_with,
    forget_other_servers,
    serving,
)
from tests.servers import forget_outside_servers

EXCLUSIONS = [word for key, names in LISTS.items() for word in ("-S", f"env.{key}={json.dumps(names)}")]


def smoke_run(server, folder, arguments):
    how = {"env": forget_other_servers(os.environ) | {"PGPASSWORD": server.password}, "stdout": sys.stderr}
    upturn, started = [sys.executable, "-m", "upturn"], time.monotonic()
    subprocess.run([*upturn, "init", folder, *arguments], check=True, **how)
    subprocess.run([*upturn, "run"], cwd=folder, check=True, **how)
    seconds, metrics = round(time.monotonic() - started), json.loads((folder / "metrics.json").read_text())
    names = [name for name in files_with(folder / "data", *HIDDEN_NAMES) if not name.startswith("plan/")]
    return {
        "seconds": seconds,
        "success": {policy: metrics[policy]["success"] for policy in ("base", "sft", "rl")},
        "files_with_the_password": files_with(folder, server.password),
        "files_with_excluded_values": files_with(folder, f"{SECRET}1", f"{SECRET} 1"),
        "outputs_with_excluded_names": names,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("folder", nargs="?", type=Path, help="for the project")
    what.add_argument("--serve", action="store_true")
    parser.add_argument("--json", action="store_true")
    given, others = parser.parse_known_args()
    forget_outside_servers()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), serving() as server:
        arguments = ["--preset", "smoke", "--source", server.create("company", company_script()), *EXCLUSIONS, *others]
        if given.serve:
            print(f"export PGPASSWORD={server.password}\nupturn init DIR {shlex.join(arguments)}", flush=True)
            signal.pause()
        else:
            print(json.dumps(smoke_run(server, given.folder, arguments), indent=None if given.json else 2))


if __name__ == "__main__":
    main()
