"""Prefect flows: one stage, here or on a worker, and the whole pipeline."""

import sys

try:
    from upturn.processes import collect_garbage_rarely
    from upturn.project.quiet import stop_telemetry
except ModuleNotFoundError:
    sys.exit(f"Error: upturn is not installed for {sys.executable}; activate its environment, or use `upturn run`")

stop_telemetry()
collect_garbage_rarely()
