"""The C library's allocator, set for large tensors that come and go."""

import ctypes
import platform


def keep_freed_memory() -> None:
    """Stop glibc from handing large tensors back to the kernel, which would have to zero them for the next pass."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # From malloc.h.
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 2**28)
        libc.mallopt(trim_threshold, 2**31 - 1)
