"""What one run costs. A spawned process cannot import this from `__main__`."""

import resource
from cProfile import Profile
from pathlib import Path
from pstats import Stats


def cpu_seconds():
    used = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in used)


def peak_megabytes():
    """Not `ru_maxrss`, which a child takes over from its parent."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def cost(work, warm_up, given):
    work(warm_up)
    Path("/proc/self/clear_refs").write_text("5")  # The peak falls to the present size.
    seconds, megabytes = cpu_seconds(), peak_megabytes()
    figures = work(given)
    return figures | {"seconds": round(cpu_seconds() - seconds, 2), "megabytes": round(peak_megabytes() - megabytes, 1)}


def calls(work, warm_up, given):
    work(warm_up)
    with Profile() as profile:
        work(given)
    return {"calls": Stats(profile).total_calls}
