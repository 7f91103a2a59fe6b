"""Starts a TextArena game without letting it download anything or call a hosted model."""

import inspect
import sys
from contextlib import suppress
from difflib import get_close_matches
from functools import cache
from importlib import import_module
from typing import Any

import gymnasium
import nltk
import textarena
from textarena.envs.registration import ENV_REGISTRY

from upturn.errors import InputError

WORD_LISTS = "python -m nltk.downloader words averaged_perceptron_tagger_eng"
nltk.download = lambda *_, **__: False  # The word games call it on import, whether or not the lists are there.


def load(name: str, arguments: dict[str, Any], seed: int) -> Any:
    """The game after its reset, without the wrappers, which repeat all its history in every observation."""
    try:
        kind = _kind(name)
        for players in (1, 2):
            env = kind(**ENV_REGISTRY[name].kwargs | arguments)
            with suppress(AssertionError, ValueError):  # That is how a game refuses a number of players.
                env.reset(num_players=players, seed=seed)
                if players == 2 or isinstance(env.state, textarena.SinglePlayerState):
                    return env
    except LookupError as error:
        if "nltk" not in str(error).lower():
            raise
        raise InputError(f"env.game: {name} needs word lists, which upturn never downloads; run {WORD_LISTS}") from None
    raise InputError(f"env.game: {name} starts with neither one player nor two")


def wants_brackets(name: str) -> bool:
    return textarena.wrappers.ActionFormattingWrapper in (ENV_REGISTRY[name].default_wrappers or ())


@cache
def _kind(name: str) -> Any:
    if name not in ENV_REGISTRY:
        near = get_close_matches(name, [*ENV_REGISTRY, *gymnasium.registry], n=1)
        hint = f"did you mean {near[0]}?" if near else "write your own as module:Class"
        raise InputError(f"env.game is {name}, which neither TextArena nor Gymnasium knows; {hint}")
    path, _, member = ENV_REGISTRY[name].entry_point.partition(":")
    try:
        module = import_module(path)
    except SyntaxError:
        raise InputError(f"env.game: TextArena's {name} is not valid in Python {sys.version.split()[0]}") from None
    if "OpenRouter" in inspect.getsource(module):
        raise InputError(f"env.game: {name} would send its players' words to OpenRouter, so upturn does not play it")
    return getattr(module, member)
