"""Moving the `champion` alias: forward only by a contest, and back by a rollback."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from upturn.belongings import Belongings
from upturn.errors import InputError, UpturnError
from upturn.evaluation.gate import Ruling, rule
from upturn.evaluation.results import outcomes_of
from upturn.hashing import digest, file_digest
from upturn.processes import child, with_own_python
from upturn.project import layout
from upturn.project.contest import TERMS
from upturn.project.errands import OUTSIDE, run_job
from upturn.project.locks import locked
from upturn.project.plan import plan_file
from upturn.project.tracking import blaming_mlflow
from upturn.project.tracking.publishing import publish_or_fail
from upturn.project.tracking.registry import PARENT_TAG, POLICY_TAG, Registry
from upturn.project.transit import files_in_folders
from upturn.project.webhook import notify
from upturn.settings import Settings
from upturn.store.files import read_report, write_report
from upturn.store.tables import each_group

STATUS, REASON, PREVIOUS = "promotion.status", "promotion.reason", "promotion.previous"
PROMOTED, REJECTED, ROLLED_BACK = "promoted", "rejected", "rolled_back"


@dataclass(frozen=True)
class Decision:
    model: str
    version: int
    champion: int | None  # After the decision.
    promoted: bool
    reason: str
    difference: dict[str, float] | None = None

    def describe(self) -> str:
        verb = "is the new champion" if self.promoted else "is not promoted"
        return f"Version {self.version} of {self.model} {verb}: {self.reason}."


def promote(settings: Settings, *, even_if_rolled_back: bool = False) -> Decision:
    """Try the project's final policy against the champion, or against the starting model if there is none."""
    with blaming_mlflow(), locked(layout.home_folder() / "promotion.lock", None):
        registry, published = Registry(settings), publish_or_fail(settings)
        candidate, champion = registry.version(published.version.version), registry.champion()
        number, reigning = int(candidate.version), _number(champion)
        if number == reigning:
            decision = Decision(registry.name, number, reigning, False, "it is the champion already")
        elif not even_if_rolled_back and (cause := _rolled_back(registry, candidate)):
            decision = Decision(registry.name, number, reigning, False, f"{cause}; see `upturn promote`")
        else:
            ruling = _contest(settings, registry, candidate, champion)
            if _number(registry.champion()) != reigning:
                raise UpturnError("the champion changed during the contest; `upturn promote` tries the new one")
            reason = f"against {f'version {reigning}' if champion else 'the starting model'} {ruling.reason}"
            after = number if ruling.passed else reigning
            decision = Decision(registry.name, number, after, ruling.passed, reason, ruling.difference)
            _record(registry, candidate, decision, reigning)
    write_report(layout.private_folder() / "decision.json", {"text": decision.describe()})
    return decision


def last_decision() -> str:
    return str(read_report(layout.private_folder() / "decision.json")["text"])


def roll_back(settings: Settings, to: int | None) -> tuple[str, int, int]:
    """Returns the model's name, the version that was the champion, and the one that is. It waits for no contest."""
    with blaming_mlflow():
        registry = Registry(settings)
        if not (champion := registry.champion()):
            raise InputError(f"{registry.name} has no champion")
        if to is None and not champion.tags.get(PREVIOUS, "").isdigit():
            raise InputError(
                f"version {champion.version} is the first champion of {registry.name}; there is no earlier"
            )
        earlier = registry.version(champion.tags[PREVIOUS] if to is None else to)
        if _number(earlier) == _number(champion):
            raise InputError(f"version {to} is the champion already")
        if PREVIOUS not in earlier.tags:
            raise InputError(f"version {earlier.version} has never been the champion; only a contest can make it so")
        if earlier.tags.get(STATUS) == ROLLED_BACK:
            raise InputError(f"version {earlier.version} was rolled back; only `upturn promote` brings it back")
        for version in _champions_since(registry, champion, earlier):  # Or the next night would promote one again.
            registry.tag(version, {STATUS: ROLLED_BACK})
        registry.tag(earlier, {STATUS: PROMOTED})
        registry.crown(earlier)
    message = f"the champion of {registry.name} is back at version {earlier.version}, from {champion.version}"
    notify("rolled_back", message, model=registry.name, version=int(earlier.version))
    return registry.name, int(champion.version), int(earlier.version)


def delete_rejected(settings: Settings, *, dry_run: bool = False) -> list[int]:
    """Versions that lost their contest. The newest stays: it may be looked at, and a run would register it again."""
    with blaming_mlflow(), locked(layout.home_folder() / "promotion.lock", None):
        registry = Registry(settings)
        named = registry.aliases().values()  # Whoever has set an alias by hand wants that version.
        losers = [version for version in registry.versions() if version.tags.get(STATUS) == REJECTED][:-1]
        doomed = [version for version in losers if int(version.version) not in named]
        for version in () if dry_run else doomed:
            registry.delete(version)
    return [int(version.version) for version in doomed]


def _champions_since(registry: Registry, champion: Any, earlier: Any) -> list[Any]:
    """The champion and its predecessors, back to `earlier`. If that is not among them, the champion alone."""
    known, line = {str(version.version): version for version in registry.versions()}, [champion]
    while before := known.pop(line[-1].tags.get(PREVIOUS), None):
        if _number(before) == _number(earlier):
            return line
        line.append(before)
    return [champion]


def _rolled_back(registry: Registry, candidate: Any) -> str | None:
    """A run that goes on from the champion may have begun before that one was found wanting."""
    if candidate.tags.get(STATUS) == ROLLED_BACK:
        return "it was rolled back"
    withdrawn = {str(version.version) for version in registry.versions() if version.tags.get(STATUS) == ROLLED_BACK}
    parent = candidate.tags.get(PARENT_TAG)
    return f"it was trained from version {parent}, which was rolled back" if parent in withdrawn else None


def _number(version: Any) -> int | None:
    return int(version.version) if version else None


def _record(registry: Registry, candidate: Any, decision: Decision, previous: int | None) -> None:
    """The alias moves last, so a champion always knows its way back."""
    if decision.promoted:
        registry.tag(candidate, {STATUS: PROMOTED, REASON: decision.reason, PREVIOUS: previous or "none"})
        registry.crown(candidate)
        notify(
            "promoted", decision.describe(), model=decision.model, version=decision.version, **decision.difference or {}
        )
    elif PREVIOUS not in candidate.tags:  # A former champion keeps its record.
        registry.tag(candidate, {STATUS: REJECTED, REASON: decision.reason})


def _contest(settings: Settings, registry: Registry, candidate: Any, champion: Any) -> Ruling:
    """Its episodes are kept, so asking again gives the same answer at once."""
    versions = {"candidate": candidate, "incumbent": champion}
    tasks = [file_digest(path) for path in sorted(layout.TASKS.rglob("*")) if path.is_file()]
    weights = [version and version.tags.get(POLICY_TAG) for version in versions.values()]
    key = digest(weights, tasks, read_report(plan_file("evaluate")), settings.promotion.tasks)
    folder = layout.private_folder() / "contests" / key
    if not all((folder / name).exists() for name in versions):
        players = {name: version and registry.download(version) for name, version in versions.items()}
        _play(settings, folder.relative_to(Path.cwd()), players)
    after, before = (outcomes_of(each_group(folder / name)) for name in versions)
    return rule(after, before, settings.promotion)


def _play(settings: Settings, folder: Path, players: Mapping[str, Path | None]) -> None:
    arguments, pool = ["contest", str(folder)], settings.workers.pools.evaluate
    stored = files_in_folders([layout.TASKS])
    places = {name: own and str(own) for name, own in players.items()}
    for name, own in players.items():
        if own and pool and settings.workers.remote:
            places[name] = str(there := layout.DATA / "players" / name)
            stored |= {there / place: file for place, file in files_in_folders([own], own).items()}
    terms = Belongings.of(settings).settled(settings, OUTSIDE) if pool and settings.workers.remote else settings
    write_report(folder / TERMS, {"settings": terms.model_dump(), "players": places})
    if pool:
        run_job(settings, pool, "contest", folder.name, arguments, stored | {folder / TERMS: folder / TERMS})
        return
    with child([sys.executable, "-m", "flows.job", *arguments], with_own_python(), sys.stderr.buffer) as job:
        if job.wait():
            raise UpturnError("the contest stopped for the reason above; `upturn promote` goes on with it")
