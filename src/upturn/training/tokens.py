"""Lays out what each loss term sees of an optimizer step's episodes. Denominators are fixed before anything is cut."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import torch
from torch import Tensor

from upturn.credit import Credited, any_advantage, per_token
from upturn.errors import UpturnError
from upturn.records import Turn
from upturn.scores import Column
from upturn.training.losses import LossTerm, Tokens, Totals


@dataclass(frozen=True)
class Row:
    """A turn that is computed."""

    turn: Turn
    number: int
    advantages: Mapping[str, tuple[float, ...]]  # By term, for each token. Empty where the term leaves the turn out.
    shares: Mapping[str, float]  # By term: what each token counts for.
    columns: Mapping[str, Column]


def rows_of(episodes: Sequence[Credited], terms: Mapping[str, LossTerm]) -> list[list[Row]]:
    """[episode][turn], without the episodes that can give no gradient and the turns that no term covers."""
    credits = {name: [term.credits(entry) for entry in episodes] for name, term in terms.items()}
    values = {
        name: [[*map(per_token, own, entry.episode.turns)] for own, entry in zip(track, episodes, strict=True)]
        for name, track in credits.items()
    }
    totals = {
        name: Totals(len(episodes), sum(bool(v) for own in rows for v in own), sum(len(v) for own in rows for v in own))
        for name, rows in values.items()
    }
    computed = []
    for place, entry in enumerate(episodes):
        if not any(any_advantage(credits[n][place]) or not term.scales_with_advantage for n, term in terms.items()):
            continue
        sizes, rows = {name: sum(map(len, values[name][place])) for name in terms}, []
        for number, turn in enumerate(entry.episode.turns):
            own = {name: values[name][place][number] for name in terms}
            if any(len(given) not in (0, len(turn.sampled_ids)) for given in own.values()):
                raise UpturnError(f"rl.credit did not give turn {turn.id} one advantage for each sampled token")
            if shares := {n: terms[n].share(len(given), sizes[n], totals[n]) for n, given in own.items() if given}:
                if turn.logprobs is None and any(terms[name].is_on_policy for name in shares):
                    raise UpturnError(f"turn {turn.id} was not sampled from a model, so it has no policy gradient")
                rows.append(Row(turn, number, own, shares, entry.columns))
        computed += [rows] * bool(rows)
    return computed


def for_each_token(episodes: Sequence[Sequence[Row]], like: Tensor) -> dict[str, Tensor]:
    """The fields of `Tokens` that say where each token stands."""
    rows = [(place, row) for place, own in enumerate(episodes) for row in own]
    places = [(place, n, row.number) for n, (place, row) in enumerate(rows) for _ in row.turn.sampled_ids]
    return dict(zip(("episodes", "turns", "turn_numbers"), like.new_tensor(places).long().T, strict=True))


def laid_out(rows: Sequence[Row], name: str, like: Tensor) -> Tensor:
    """(tokens, width) A column that has as many numbers for each token. Turns without it get zeros."""
    found = [like.new_tensor(row.columns.get(name, {}).get(row.turn.id, ())) for row in rows]
    sizes = [len(row.turn.sampled_ids) for row in rows]
    width = max(1, *(len(own) // size for own, size in zip(found, sizes, strict=True)))
    pairs = zip(found, sizes, strict=True)
    return torch.cat([own.view(size, width) if len(own) else like.new_zeros(size, width) for own, size in pairs])


def of_term(name: str, rows: Sequence[Row], columns: Mapping[str, Tensor], weights: Tensor) -> tuple[Tokens, Tensor]:
    """The tokens that a term covers, and what each counts for. `columns` and `weights` are for all of the rows'."""
    covered = [bool(row.advantages[name]) for row in rows for _ in row.turn.sampled_ids]
    if not all(covered):
        places = weights.new_tensor(covered).nonzero()[:, 0]
        columns, weights = {key: column.index_select(0, places) for key, column in columns.items()}, weights[places]
    advantages = weights.new_tensor([value for row in rows for value in row.advantages[name]])
    shares = weights.new_tensor([row.shares[name] for row in rows for _ in row.advantages[name]])
    return Tokens(advantages=advantages, **columns), weights * shares


def detached(tokens: Tokens) -> Tokens:
    held = ((field.name, getattr(tokens, field.name)) for field in fields(tokens))
    return Tokens(**{name: tensor.detach() for name, tensor in held if tensor is not None})
