"""A sample of episodes as MLflow traces. Outputs hold no times, so a span's length means nothing."""

import os
from collections.abc import Iterator
from itertools import count, islice
from typing import Any

from upturn.images import images_of
from upturn.project import layout
from upturn.project.tracking import URI_VARIABLE, tracking_uri
from upturn.records import Episode, Task, text_of
from upturn.store.schemas import EPISODES
from upturn.store.tables import each_group

TASKS_OF_EACH_KIND = 2
MILLISECOND = 10**6
EPISODE_TAG = "upturn.episode"


def log_traces(client: Any, run: Any, rounds: int) -> None:
    import mlflow

    given = os.environ.get(URI_VARIABLE)
    mlflow.set_tracking_uri(tracking_uri())  # Spans have no client of their own.
    if given is None:  # That may have set the variable, which would then be taken for the user's.
        os.environ.pop(URI_VARIABLE, None)
    known = client.search_traces(locations=[run.experiment_id], run_id=run.run_id, include_spans=False)
    logged = {trace.info.tags.get(EPISODE_TAG) for trace in known}
    for task, episode in _sample(rounds):
        if episode.id not in logged:
            _log(mlflow, run, task, episode)
    mlflow.flush_trace_async_logging()


def _sample(rounds: int) -> Iterator[tuple[Task, Episode]]:
    """Before and after RL on tasks that it won, lost, kept and never solved; and a group from the last round."""
    kinds: dict[tuple[str, ...], int] = {}
    for groups in zip(*(each_group(layout.EVALUATION / name) for name in ("sft", "rl")), strict=True):
        episodes = [group.episodes[0] for group in groups]
        kind = tuple(episode.outcome for episode in episodes)
        kinds[kind] = kinds.get(kind, 0) + 1
        if kinds[kind] <= TASKS_OF_EACH_KIND:
            yield from ((groups[0].task, episode) for episode in episodes)
    first = [layout.round_folder(rounds, "rollout"), *layout.steps_of_round(rounds)[:1]]
    for group in islice((own for place in first if EPISODES.file(place).exists() for own in each_group(place)), 1):
        yield from ((group.task, episode) for episode in group.episodes[:4])


def _log(mlflow: Any, run: Any, task: Task, episode: Episode) -> None:
    clock = count(run.start_time * MILLISECOND, MILLISECOND)
    source = episode.id.partition("/")[0]
    source = f"step {source}" if source.isdigit() else source
    outcome = episode.outcome
    root = mlflow.start_span_no_context(
        f"{source}: {outcome}",
        "AGENT",
        inputs={"question": [task.question], **_attached(episode.opening)},
        attributes={"reference": task.reference, "tags": list(task.tags), "error": episode.error},
        tags={EPISODE_TAG: episode.id, "policy": source, "outcome": outcome, "stop": episode.stop.value},
        metadata={"mlflow.sourceRun": run.run_id},
        experiment_id=run.experiment_id,
        start_time_ns=next(clock),
    )

    def span(name: str, kind: str, inputs: Any, outputs: Any) -> None:
        started = mlflow.start_span_no_context(name, kind, root, inputs=inputs, start_time_ns=next(clock))
        started.end(outputs=outputs, end_time_ns=next(clock))

    messages = list(episode.opening)
    for number, turn in enumerate(episode.turns, 1):
        span(f"turn {number}", "LLM", {"context": _as_text(messages)}, {"reply": _as_text([turn.message])})
        if turn.observation:
            result = {"result": _as_text(turn.observation), **_attached(turn.observation)}
            span(f"tools {number}", "TOOL", {"call": _as_text([turn.message])}, result)
        messages += [turn.message, *turn.observation]
    last = _as_text([episode.turns[-1].message]) if episode.turns else []
    root.end(outputs={"outcome": outcome, "last_reply": last}, end_time_ns=next(clock))


def _attached(messages: Any) -> dict[str, Any]:
    from mlflow.tracing.attachments import Attachment

    images = [image for message in messages for image in images_of(message)]
    return {"images": [Attachment(content_type="image/png", content_bytes=own.png) for own in images]} if images else {}


def _as_text(messages: Any) -> list[str]:
    """MLflow draws chat messages and lone strings as Markdown, which hides action tags and loads images."""
    return [f"{message['role']}: {text_of(message)}" for message in messages]
