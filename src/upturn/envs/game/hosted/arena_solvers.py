"""What is known of some TextArena games, by their classes' names. A solver reads only what its player was shown."""

from collections import Counter
from collections.abc import Callable
from functools import reduce
from itertools import islice, permutations, product
from operator import xor
from typing import Any

MAX_CODES = 100_000
DIRECTIONS = ["[up]", "[down]", "[left]", "[right]"]


def _nim_moves(env: Any) -> list[str]:
    return [
        f"[{pile} {take}]" for pile, size in enumerate(env.state.game_state["piles"]) for take in range(1, size + 1)
    ]


def _nim(env: Any) -> str:
    piles = env.state.game_state["piles"]
    excess = reduce(xor, piles)
    winning = (f"[{pile} {size - (size ^ excess)}]" for pile, size in enumerate(piles) if size ^ excess < size)
    return next(winning, f"[{piles.index(max(piles))} 1]")


def _bisect(env: Any) -> str:
    history = env.state.game_state["guess_history"]
    low = max([env.min_number, *(guess + 1 for guess, hint in history if hint == "higher")])
    high = min([env.max_number, *(guess - 1 for guess, hint in history if hint == "lower")])
    return f"[{(low + high) // 2}]"


def _mastermind(env: Any) -> str | None:
    """The first code that fits every reply so far."""
    digits, history = range(1, env.num_numbers + 1), env.state.game_state["history"]
    codes = product(digits, repeat=env.code_length) if env.duplicate_numbers else permutations(digits, env.code_length)

    def fits(code: tuple[int, ...], guess: list[int], black: int, white: int) -> bool:
        in_place = sum(a == b for a, b in zip(code, guess, strict=True))
        return in_place == black and (Counter(code) & Counter(guess)).total() == black + white

    fitting = (code for code in islice(codes, MAX_CODES) if all(fits(code, **reply) for reply in history))
    return next((f"[{' '.join(map(str, code))}]" for code in fitting), None)


def _hanoi(env: Any) -> str | None:
    place = {disk: tower for tower, disks in env.state.game_state["towers"].items() for disk in disks}
    goal, move = "C", None
    for disk in sorted(place, reverse=True):
        if place[disk] != goal:  # Then all smaller disks must first go to the third tower.
            move, (goal,) = f"[{place[disk]} {goal}]", set("ABC") - {place[disk], goal}
    return move


def _lights_out(env: Any) -> str | None:
    """The presses in the top row decide all others: each light that is left on is put out from below."""
    size, solutions = env.size, []
    for top in islice(product((False, True), repeat=size), MAX_CODES):
        grid, presses = [list(row) for row in env.state.game_state["grid"]], []
        for row, column in product(range(size), repeat=2):
            if grid[row - 1][column] if row else top[column]:
                env._toggle_lights(grid, row, column)
                presses.append(f"[{row} {column}]")
        if not any(grid[-1]):
            solutions.append(presses)
    return min(solutions, key=len)[0] if solutions else None


SOLVERS: dict[str, Callable[[Any], str | None]] = {
    "NimEnv": _nim,
    "GuessTheNumberEnv": _bisect,
    "MastermindEnv": _mastermind,
    "TowerOfHanoiEnv": _hanoi,
    "LightsOutEnv": _lights_out,
}
# Of games that do not list their moves.
MOVES: dict[str, Callable[[Any], list[str]]] = {
    "NimEnv": _nim_moves,
    "ConnectFourEnv": lambda env: [f"[col {column}]" for column in range(env.num_cols)],
    "IteratedRockPaperScissorsEnv": lambda _: ["[rock]", "[paper]", "[scissors]"],
    "IteratedMatchingPenniesEnv": lambda _: ["[heads]", "[tails]"],
    "IteratedPrisonersDilemmaEnv": lambda _: ["[Cooperate]", "[Defect]"],
    "FrozenLakeEnv": lambda _: DIRECTIONS,
}
