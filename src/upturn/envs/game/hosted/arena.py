"""A TextArena game for one player, or for two with the opponent's turns taken here or by a model."""

import re
from collections.abc import Iterator
from dataclasses import replace
from random import Random
from typing import Any, Self

from textarena import GAME_ID, ObservationType

from upturn.envs.game.hosted.arena_loading import load, wants_brackets
from upturn.envs.game.hosted.arena_solvers import MOVES, SOLVERS
from upturn.envs.game.hosted.searching import LibraryTable, digest_of_state
from upturn.envs.game.table import View
from upturn.errors import InputError
from upturn.hashing import seed_of

LISTING = re.compile(r"(?:available|valid|legal) (?:moves|actions)[^:\n]*:(.*)", re.IGNORECASE)
OPENING_MOVES = 3  # At most so many are made at random before a game for two, or all seeds might start alike.
MAX_PLAYOUT = 200
PLAYOUT_SHARE = 0.1  # Of `search_steps`. That search is made before every move, and a plan for one player only once.


class ArenaTable(LibraryTable):
    def __init__(
        self, name: str, seed: int, rival: str, arguments: dict[str, Any], moves: list[str], search_steps: int, **_: Any
    ) -> None:
        super().__init__(seed, search_steps)
        self.name, self.rival, self.moves = name, rival, moves
        with self.own_chance():
            self.env = load(name, arguments, seed)
        self.brackets = wants_brackets(name)
        self.kind, self.players = type(self.env).__name__, self.env.state.num_players
        self.seat, self.made, self.opponent_errors = seed % self.players, 0, 0
        self.is_handed_over = False
        self.listed: tuple[str, ...] = ()
        self.baseline = self._completion()
        self._note_listing()

    def begin(self) -> View:
        if self.players == 2:
            self.tags = (("first", "second")[self.seat],)
            rng = Random(self.seed)
            for _ in range(rng.randint(0, OPENING_MOVES)):
                if move := next((m for m, other in self._legal(rng) if not other.over), None):
                    self.attempt(move)
            if self.rival != "model" and not self.candidates():
                raise InputError(
                    f"env.game: {self.name} does not list its moves, so no script can be the opponent; set "
                    f"env.opponent_model, or list them as in {{use: {self.name}, moves: [...]}}"
                )
        return replace(self._view(), has_seat=self.players == 2 and self.rival != "model")

    def hand_over(self) -> None:
        self.rival, self.is_handed_over = "model", True

    def play(self, move: str) -> View:
        if self.turn == self.seat:
            self.follow(move)
            legal = self._step(move)
            return self._view(illegal=not legal)
        if self.is_handed_over:
            return self._view(illegal=not self._step(move))
        if not self.after(move):  # A model's slip is not to decide the game.
            self.opponent_errors += 1
            move = next((other for other, _ in self._legal(self._luck())), move)
        self._step(move)
        return self._view()

    def advice(self, rng: Random) -> str | None:
        if self.kind in SOLVERS:
            return SOLVERS[self.kind](self.env)
        if self.players == 1:
            return super().advice(rng)
        moves = self._sound_moves(rng)
        wins, steps = dict.fromkeys(moves, 0.0), 0
        while len(moves) > 1 and steps < self.search_steps * PLAYOUT_SHARE:
            for move in moves:
                other = self.copy()
                other.reseed(rng.getrandbits(32))
                other.attempt(move)
                steps += 1 + other._play_out(rng)
                wins[move] += other.won
        return max(wins, key=wins.__getitem__, default=None)

    @property
    def turn(self) -> int:
        return self.env.state.current_player_id

    def candidates(self) -> list[str]:
        return self.moves or (MOVES[self.kind](self.env) if self.kind in MOVES else list(self.listed))

    def attempt(self, move: str) -> bool:
        if not (legal := self._step(move)):
            self.env.state.error_count = 0
        return legal

    def position(self) -> str:
        own = {key: value for key, value in vars(self.env).items() if key != "state"}
        return digest_of_state(own, self.env.state.game_state)

    def copy(self, shared: tuple[object, ...] = ()) -> Self:
        unread = tuple(message for messages in self.env.state.observations.values() for message in messages)
        return super().copy(unread)

    def _step(self, move: str) -> bool:
        """Returns whether it was legal."""
        state, player = self.env.state, self.turn
        errors = getattr(state, "error_count", 0)
        with self.own_chance():
            over, _ = self.env.step(f"[{move}]" if self.brackets and not re.search(r"\[.*\]", move) else move)
        self.made, self.over = self.made + 1, bool(over or state.done)
        state.logs.clear()
        self._note_listing()
        forfeit = any(player["invalid_move"] for player in state.game_info.values())
        self.won = self.over and not forfeit and self._reward() >= 1 and (self.players == 1 or self._lead() > 0)
        has_forfeited = self.over and state.game_info[player]["invalid_move"]
        return getattr(state, "error_count", 0) <= errors and not has_forfeited

    def _view(self, *, illegal: bool = False) -> View:
        while self.rival != "model" and not self.over and self.turn != self.seat:
            rng = self._luck()
            moves = self._sound_moves(rng) if self.rival == "scripted" else (move for move, _ in self._legal(rng))
            self._step(next(iter(moves), "pass"))  # With no legal move known, it soon forfeits.
        text, state = self._unread(self.seat), self.env.state
        signals = {"opponent_errors": float(self.opponent_errors)} if self.rival == "model" else {}
        if not self.over:
            waiting = (self._unread(self.turn) or "It is your turn.") if self.turn != self.seat else ""
            gain = (self._completion() - self.baseline) / (1 - self.baseline) if self.baseline < 1 else 0.0
            return View(text, progress=gain, signals=signals, illegal=illegal, for_opponent=waiting)
        if self.is_handed_over:
            signals["partner_return"] = self._reward() - self._lead()
        progress = (self._reward() - self.baseline) if self.players == 1 else 0.5 * (self._lead() >= 0)
        progress *= not state.game_info[self.seat]["invalid_move"]
        text = f"{text}\n{state.game_info[self.seat].get('reason') or ''}".strip()
        return View(text, self._reward(), True, self.won, progress, signals, illegal)

    def _unread(self, player: int) -> str:
        """Without the player's own words, and with only the newest board."""
        state = self.env.state
        messages, state.observations[player] = state.observations[player], []
        boards = [place for place, (*_, kind) in enumerate(messages) if kind is ObservationType.GAME_BOARD]
        lines = []
        for place, (sender, text, kind) in enumerate(messages):
            spoken = kind is ObservationType.PLAYER_ACTION
            if place not in boards[:-1] and not (spoken and (sender == player or self.players == 1)):
                lines.append(f"Opponent: {text}" if spoken and sender != GAME_ID else str(text).strip("\n"))
        return "\n".join(lines)

    def _note_listing(self) -> None:
        for sender, text, _ in reversed(self.env.state.observations[self.turn]):
            if sender == GAME_ID and (found := LISTING.findall(str(text))):
                moves = re.findall(r"\[[^\[\]]+\]", found[-1]) or re.findall(r"(?:^|,)\s*(\w+)", found[-1])
                self.listed = tuple(dict.fromkeys(moves))
                return

    def _legal(self, rng: Random) -> Iterator[tuple[str, Self]]:
        moves = self.candidates()
        return ((move, other) for move in rng.sample(moves, len(moves)) if (other := self.after(move)))

    def _sound_moves(self, rng: Random) -> list[str]:
        """One that wins; else those after which the other player cannot win at once; else all. In random order."""
        player, options = self.turn, list(self._legal(rng))
        if winning := [move for move, other in options if other._has_won(player)]:
            return winning[:1]
        sound = [
            move
            for move, other in options[: self.search_steps // max(len(options), 1)]
            if not other._has_won(1 - player)
            and (other.over or not any(later._has_won(1 - player) for _, later in other._legal(rng)))
        ]
        return sound or [move for move, _ in options]

    def _play_out(self, rng: Random) -> int:
        for made in range(MAX_PLAYOUT):
            moves = self.candidates()
            if self.over or not any(map(self.attempt, rng.sample(moves, len(moves)))):
                return made
        return MAX_PLAYOUT

    def _has_won(self, player: int) -> bool:
        return self.over and self._lead() * (1 if player == self.seat else -1) > 0

    def _reward(self) -> float:
        return float((self.env.state.rewards or {}).get(self.seat, 0))

    def _lead(self) -> float:
        return self._reward() - float((self.env.state.rewards or {}).get(1 - self.seat, 0))

    def _completion(self) -> float:
        """The share that games for one player give when their turns run out."""
        try:
            return float(self.env._get_percentage_completion())
        except Exception:
            return 0.0

    def _luck(self) -> Random:
        return Random(seed_of(self.seed, self.made))
