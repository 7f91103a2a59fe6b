"""Switches off one of upturn's savings at a time, for `step.py`."""

from contextlib import contextmanager
from unittest.mock import patch

import numpy as np

from upturn.engines import local
from upturn.engines.attention import Branch
from upturn.engines.decoders import TreeDecoder
from upturn.training import tokens, trainer
from upturn.training.packing import Pass, pack


class _Forgetful(dict):
    def setdefault(self, key, value):
        return value


class _UnsharedDecoder(TreeDecoder):
    """As `generate` does, it reads every prompt anew at every turn."""

    def begin(self, prompts):
        self.__init__(self.network, self.pass_tokens)
        self._children = _Forgetful()
        return super().begin(prompts)


def _unshared_passes(policy, episodes):
    """Each episode is a tree of its own, beside as many others as fit."""
    bins = [[]]
    for index, turns in enumerate(episodes):
        for alone in pack([turns], policy.settings.pass_tokens, tree=True):
            if bins[-1] and sum(own.ids.size for _, own in bins[-1]) + alone.ids.size > policy.settings.pass_tokens:
                bins.append([])
            bins[-1].append((index, alone))
    return [_side_by_side(*zip(*members, strict=True)) for members in bins if members]


def _side_by_side(places, passes):
    shifted = list(zip(np.cumsum([0, *(own.ids.size for own in passes[:-1])]), passes, strict=True))
    return Pass(
        list(places),
        np.concatenate([own.ids for own in passes], axis=1),
        [Branch(branch.path + first, branch.start) for first, own in shifted for branch in own.branches],
        np.concatenate([own.sources + first for first, own in shifted]),
        np.concatenate([own.targets for own in passes]),
        [temperature for own in passes for temperature in own.temperatures],
    )


@contextmanager
def without_sharing():
    with (
        patch.object(local, "TreeDecoder", _UnsharedDecoder),
        patch.object(local, "STRAGGLER_SHARE", 0),  # A paused reply would be read anew too.
        patch.object(trainer, "passes_of", _unshared_passes),
    ):
        yield


def without_skipping():
    return patch.object(tokens, "any_advantage", lambda _: True)
