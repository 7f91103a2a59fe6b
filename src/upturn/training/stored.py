"""Episodes of earlier runs, or logs of conversations, as data for training. Any model may have played them."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import isfinite
from pathlib import Path

from upturn.engines.actions import Tags
from upturn.engines.rendering import Renderer
from upturn.errors import InputError
from upturn.hashing import digest
from upturn.images import images_among
from upturn.records import Episode, Group, Stop, Task, Turn, Verdict
from upturn.rollout.chat import Chat
from upturn.rollout.recordings import Recording, is_one_conversation, tools_in
from upturn.settings import Settings
from upturn.store.images import images_in
from upturn.store.schemas import EPISODES, TASKS, TURNS
from upturn.store.tables import episode_folders, read_groups
from upturn.training.logs import import_logs
from upturn.training.overlap import HeldOut

logger = logging.getLogger(__name__)


def stored_groups(
    source: str, settings: Settings, renderer: Renderer, tasks: Sequence[Task], *, replayed: bool
) -> list[Group]:
    """One for each task. `tasks` are this project's, of all splits. What is held out there or here is dropped.

    `replayed`: they are to be followed turn by turn, and not trained on as they are.
    """
    path = Path(source)
    if path.suffix == ".parquet" and EPISODES.file(path.parent).is_file():
        path = path.parent  # An episode is spread over three tables.
    if not (path.is_dir() and any(path.rglob(EPISODES.file(Path()).name))):
        return _logged(source, settings, renderer, tasks)
    questions, families = HeldOut(tasks), {task.family for task in tasks if task.split != "train"}
    found: dict[str, Group] = {}
    dropped: Counter[str] = Counter()
    for group in (group for folder in episode_folders(path) for group in _groups_in(folder)):
        task, kept = group.task, []
        is_held_out = task.split != "train" or task.family in families or questions.is_in(task.question)
        for episode in group.episodes:
            if reason := "of held-out tasks" if is_held_out else _unfit(episode, renderer):
                dropped[reason] += 1
                continue
            is_foreign = not _has_own_tokens(episode, renderer)
            if (is_foreign or replayed) and not is_one_conversation(episode):
                dropped["of several roles or attempts"] += 1
                continue
            own = Recording.of(episode).restated(episode, renderer, settings.episode) if is_foreign else episode
            if _length(own) > settings.episode.max_tokens:
                dropped["longer than episode.max_tokens"] += 1
            else:
                kept.append(replace(own, aside=False))
        if kept:
            found[task.id] = Group(task, (*found.get(task.id, Group(task, ())).episodes, *kept))
    return _reported(list(found.values()), dropped)


def fitting_served(
    groups: Sequence[Group], settings: Settings, renderer: Renderer, tasks: Sequence[Task]
) -> list[Group]:
    """Those conversations that this policy can be trained on as they were sampled."""
    questions, kept, dropped = HeldOut(tasks), [], Counter[str]()
    for group in groups:
        (episode,) = group.episodes
        if any(questions.is_in(str(message.get("content") or "")) for message in episode.conversation):
            dropped["of held-out tasks"] += 1
        elif _length(episode) > settings.episode.max_tokens:
            dropped["longer than episode.max_tokens"] += 1
        elif not all(_reads_as_stored(turn, episode, renderer) for turn in episode.turns if not turn.given):
            dropped["in another model's tokens"] += 1
        else:
            kept.append(group)
    return _reported(kept, dropped)


def _reported(found: list[Group], dropped: Counter[str]) -> list[Group]:
    count = sum(len(group.episodes) for group in found)
    report = "".join(f"; {number} dropped: {reason}" for reason, number in dropped.most_common())
    report = f"rl.explorer.source: {count} episodes of {len(found)} tasks are kept{report}"
    if not found:
        raise InputError(report)
    logger.log(logging.WARNING if dropped else logging.INFO, "%s", report)
    return found


def _logged(source: str, settings: Settings, renderer: Renderer, tasks: Sequence[Task]) -> list[Group]:
    """Conversations that open alike are one task. A row's reward is a verdict: 1 or more is a success."""
    options = settings.sft.model_copy(update={"logs": [source], "min_reward": None, "conversations": None})
    try:
        logs = import_logs(settings.model_copy(update={"sft": options}), renderer, tasks)
    except InputError as error:
        raise InputError(f"rl.explorer.source: {str(error).removeprefix('sft.logs: ')}") from None
    report = str(logs).replace("sft.logs", "rl.explorer.source", 1)
    logger.log(logging.WARNING if logs.dropped or logs.cut else logging.INFO, "%s", report)
    found: dict[str, Group] = {}
    for group in logs.groups:
        (episode,), reward = group.episodes, logs.rewards[group.task.id]
        if reward is not None and isfinite(reward):
            episode = replace(episode, verdict=Verdict(reward >= 1, {"partial": min(max(reward, 0.0), 1.0)}))
        first = found.get(key := digest(episode.opening, episode.tools), Group(group.task, ()))
        found[key] = Group(first.task, (*first.episodes, episode))
    return list(found.values())


def _groups_in(folder: Path) -> list[Group]:
    for table in (TASKS, TURNS):
        if not table.file(folder).is_file():
            raise InputError(f"{table.file(folder)} is missing; stored episodes are three tables, side by side")
    return read_groups(folder)


def _unfit(episode: Episode, renderer: Renderer) -> str:
    if not renderer.imaging and images_in(episode.opening, episode.turns):
        return "with images, which the model cannot see"
    if episode.stop is Stop.INFRASTRUCTURE_ERROR or all(turn.given for turn in episode.turns):
        return "broken or empty"
    return "played with a hint" if episode.hint else ""


def _length(episode: Episode) -> int:
    return max(len(turn.prompt_ids) + len(turn.sampled_ids) for turn in episode.turns)


def _has_own_tokens(episode: Episode, renderer: Renderer) -> bool:
    """Then its ids are kept, since only they hold the contexts as they were."""
    recording = Recording.of(episode)
    chat, first = Chat("", renderer, recording.brief, recording.tools), episode.turns[0]
    is_same_format = not recording.tools or recording.in_tags == isinstance(renderer.actions, Tags)
    return is_same_format and first.prompt_ids[-3:] == chat.prompt[-3:] and _reads_as_stored(first, episode, renderer)


def _reads_as_stored(turn: Turn, episode: Episode, renderer: Renderer) -> bool:
    if max(turn.sampled_ids) >= len(renderer.tokenizer):
        return False
    for token, image in images_among(turn.prompt_ids).items():
        if not renderer.imaging or not renderer.imaging.is_at(turn.prompt_ids, turn.prompt_ids.index(token), image):
            return False
    said = renderer.using(tools_in(episode)).read(turn.sampled_ids, turn.prompt_ids)[0]
    return bool(said.get("content") == turn.message.get("content"))
