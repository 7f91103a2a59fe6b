"""A teacher's pass over turns. Each is scored at the temperature at which it was sampled."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from upturn.distillation.mentors import Mentor
from upturn.engines.policy import Policy
from upturn.records import Turn
from upturn.scores import Column
from upturn.training.context import Context
from upturn.training.logprobs import Figures, computed, passes_of, target_figures


def teacher_columns(
    mentor: Mentor, seen: Sequence[Turn], top: int, own: Sequence[Turn] | None, context: Context
) -> dict[str, Column]:
    """`seen` has the teacher's prompts. With the policy's `own` turns, the `top` tokens are the policy's."""
    ids = {name: found.likeliest for name, found in _read(context.policy, own, top).items()} if top and own else None
    with mentor.teaching(context) as teacher:
        taught = _read(teacher, seen, 0 if ids else top, ids)
    columns = {"teacher_logprobs": {name: found.logprobs for name, found in taught.items()}}
    if top:
        columns["_teacher_top"] = {name: _some(found.others) for name, found in taught.items()}
        columns["_top_ids"] = {name: _some(ids[name] if ids else found.likeliest) for name, found in taught.items()}
    return {key: {name: tuple(t.flatten().tolist()) for name, t in column.items()} for key, column in columns.items()}


def agreed(mentor: Mentor, probes: Sequence[Turn], context: Context) -> list[str]:
    """The ids of those that the teacher would write at temperature 0."""
    with mentor.teaching(context) as teacher:
        found = _read(teacher, probes, 1)
    return [own.id for own in probes if tuple(_some(found[own.id].likeliest)[:, 0].tolist()) == own.sampled_ids]


def _read(
    model: Policy, turns: Sequence[Turn], top: int, ids: dict[str, Tensor | None] | None = None
) -> dict[str, Figures]:
    """A turn that is longer than the model takes is left out."""
    fitting = [turn for turn in turns if model.network.takes(len(turn.prompt_ids) + len(turn.sampled_ids))]
    found: dict[str, Figures] = {}
    passes = passes_of(model, [[turn] for turn in fitting])
    others = (torch.cat([_some(ids[fitting[n].id]) for n in batch.episodes]) if ids else None for batch in passes)
    with torch.no_grad():
        for batch, figures in computed(model, passes, [partial(target_figures, others=own, top=top) for own in others]):
            own = [fitting[index] for index in batch.episodes]
            sizes = [len(turn.sampled_ids) for turn in own]
            pieces = [[None] * len(own) if column is None else column.cpu().split(sizes) for column in figures]
            found |= {turn.id: Figures(*row) for turn, *row in zip(own, *pieces, strict=True)}
    return found


def _some(tensor: Tensor | None) -> Tensor:
    assert tensor is not None
    return tensor
