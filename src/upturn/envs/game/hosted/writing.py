"""Makes TextWorld games, and looks into the user's. Each function gives a story, or says why there is none."""

import json
from pathlib import Path
from random import Random
from typing import Any

import textworld
from textworld.generator import make_game
from textworld.generator.data import KnowledgeBase
from textworld.generator.game import Event, GameProgression, Quest
from textworld.generator.inform7 import Inform7Game
from textworld.generator.maker import FailedConstraintsError

from upturn.envs.game.hosted.story import StoryTable
from upturn.envs.game.stories.archive import Story, name_of
from upturn.hashing import digest

TYPES = {"object": "o", "food": "f", "key": "k", "container": "c", "supporter": "s"}


def generate(folder: Path, seed: int, rooms: int, objects: int, length: int, moves: bool) -> Story | str:
    options = _options(seed)
    options.nb_rooms, options.nb_objects, options.quest_length = rooms, objects, length
    try:
        game = make_game(options)
    except textworld.generator.QuestGenerationError:
        return "no quest fits the level"
    return inspect(folder, _files(game), moves)


def build(folder: Path, description: dict[str, Any], moves: bool) -> Story | str:
    """From a checked `Description`. The game is won by bringing about what the last of its steps does."""
    maker = textworld.GameMaker(_options(0))
    rooms = [maker.new_room(name) for name in description["rooms"]]
    for west, east in zip(rooms, rooms[1:], strict=False):
        maker.connect(west.east, east.west)
    maker.set_player(rooms[description["rooms"].index(description["start"] or description["rooms"][0])])
    named = dict(zip(description["rooms"], rooms, strict=True))
    named |= {thing["name"]: maker.new(TYPES[thing["kind"]], thing["name"]) for thing in description["things"]}
    for thing in description["things"]:
        named[thing["place"]].add(named[thing["name"]])
        if thing["kind"] == "container":
            named[thing["name"]].add_property(thing["state"] or "closed")
        if thing["opens"]:
            maker.add_fact("match", named[thing["name"]], named[thing["opens"]])
    try:
        game = maker.build()
    except FailedConstraintsError:
        return "its world breaks TextWorld's rules"
    progression, actions = GameProgression(game, track_quests=False), []
    for step in description["steps"]:
        commands = Inform7Game(game).gen_commands_from_actions(progression.valid_actions)
        if step not in commands:
            return "a step cannot be taken"
        actions.append(progression.valid_actions[commands.index(step)])
        progression.update(actions[-1])
    game.quests = (Quest([Event(actions)], commands=description["steps"]),)
    if GameProgression(game).completed:
        return "it is won before the first step"
    game.objective, game.metadata["walkthrough"] = description["goal"], description["steps"]
    story = inspect(folder, _files(game), moves)
    return story if story.solution == description["steps"] else "it is won before the last step"


def inspect(folder: Path, files: dict[str, bytes], moves: bool) -> Story:
    """Plays the walkthrough. If that does not win, the story has no solution."""
    name = name_of(files)
    for suffix, content in files.items():
        (folder / f"{name}{suffix}").write_bytes(content)
    table = StoryTable(folder, "", name, moves)
    try:
        text, view, solution = table.begin().text, None, []
        facts = sorted(str(Inform7Game(table.game).get_human_readable_fact(f)) for f in table.state["_facts"])
        while not (view and view.over) and (move := table.advice(Random(0))):
            solution.append(move)
            view = table.play(move)
        return Story(files, text, digest(facts, solution), solution if view and view.won else [])
    finally:
        table.close()
        for suffix in files:
            (folder / f"{name}{suffix}").unlink()


def _options(seed: int) -> Any:
    options = textworld.GameOptions()
    options.seeds, options.kb = seed, KnowledgeBase.default()  # Or each game takes a second to parse the rules again.
    return options


def _files(game: Any) -> dict[str, bytes]:
    return {".json": json.dumps(game.serialize(), sort_keys=True).encode()}
