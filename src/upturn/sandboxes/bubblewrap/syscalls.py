"""A seccomp filter. It refuses the calls that take memory which no limit counts, and some that exploits favour."""

import errno
import platform
import struct
from functools import cache

ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
REFUSED = {  # The numbers on each architecture.
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    "shmget": (29, 194),
    "semget": (64, 190),
    "msgget": (68, 186),
    "mq_open": (240, 180),
    "io_uring_setup": (425, 425),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "bpf": (321, 280),
    "perf_event_open": (298, 241),
    "userfaultfd": (323, 282),
    "unshare": (272, 97),
    "clone3": (435, 435),  # A filter cannot read its flags. The C library falls back on `clone`.
}
CLONE, CLONE_NEWUSER, X32_CALLS = (56, 220), 0x10000000, 0x40000000
SOCKET, SOCKET_FAMILIES = (41, 198), (1, 2, 10)  # Unix and IP. Not vsock, which no network namespace confines.
MMAP, SHARED_AND_ANONYMOUS = (9, 222), 0x21  # Such pages stay when they are unmapped in part, and count for no process.
LOAD, AND, IF_EQUAL, IF_AT_LEAST, IF_ANY_BIT, RETURN = 0x20, 0x54, 0x15, 0x35, 0x45, 0x06
NUMBER, ARCHITECTURE, FIRST_ARGUMENT, FOURTH_ARGUMENT = 0, 4, 16, 40  # Places in the kernel's description of a call.
ALLOW, REFUSE = (RETURN, 0, 0, 0x7FFF0000), (RETURN, 0, 0, 0x00050000 | errno.ENOSYS)


@cache
def seccomp_filter() -> bytes | None:
    """Classic BPF: an operation, how many steps to skip if it holds and if not, and a value."""
    if (machine := platform.machine()) not in ARCHITECTURES:
        return None
    column = list(ARCHITECTURES).index(machine)
    steps = [(LOAD, 0, 0, ARCHITECTURE), (IF_EQUAL, 1, 0, ARCHITECTURES[machine]), REFUSE]
    steps += [(LOAD, 0, 0, NUMBER), (IF_AT_LEAST, 0, 1, X32_CALLS), REFUSE]
    for numbers in REFUSED.values():
        steps += [(IF_EQUAL, 0, 1, numbers[column]), REFUSE]
    cloning = [(IF_ANY_BIT, 0, 1, CLONE_NEWUSER), REFUSE, ALLOW]
    connecting = [*(step for family in SOCKET_FAMILIES for step in [(IF_EQUAL, 0, 1, family), ALLOW]), REFUSE]
    mapping = [(AND, 0, 0, SHARED_AND_ANONYMOUS), (IF_EQUAL, 0, 1, SHARED_AND_ANONYMOUS), REFUSE, ALLOW]
    rules = (CLONE, FIRST_ARGUMENT, cloning), (SOCKET, FIRST_ARGUMENT, connecting), (MMAP, FOURTH_ARGUMENT, mapping)
    for numbers, argument, rule in rules:
        steps += [(IF_EQUAL, 0, len(rule) + 1, numbers[column]), (LOAD, 0, 0, argument), *rule]
    return b"".join(struct.pack("HBBI", *step) for step in [*steps, ALLOW])
