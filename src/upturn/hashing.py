"""Ids and seeds that depend on content alone, never on a global generator or on order of arrival."""

import hashlib
import json
from pathlib import Path


def digest(*values: object) -> str:
    """Sixteen hex digits that identify some JSON values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def seed_of(*values: object) -> int:
    """A 63-bit seed, for example of (seed, step, task, sample, turn)."""
    return int(digest(*values), 16) >> 1


def fraction_of(*values: object) -> float:
    """A number in [0, 1), spread evenly over different values."""
    return (seed_of(*values) >> 10) / 2**53


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
