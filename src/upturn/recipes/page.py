"""The manual's page of methods, from what the recipes say of themselves: `python -m upturn.recipes.page`."""

from upturn.recipes.files import Entry, read_recipe, recipe_names

OPENING = """\
# Methods

<!-- Made from src/upturn/recipes/*.yaml by: python -m upturn.recipes.page > docs/methods.md -->

A recipe runs a system's mechanism over upturn's one loop. It does not reproduce the paper's figures, and only some have
a [measured result](measurements.md#which-recipe-helps). `-S rl.recipe=gigpo` is the whole change, unless the recipe
needs more turns or its own environment; then `upturn check` says so. Each runs with no endpoint:

```sh
upturn init try --preset smoke --recipe search_r1 && cd try && upturn run    # --env is the recipe's
```

Where the paper has a model as user, opponent or author, a script stands in until you [name a model](endpoints.md). As a
judge, critic or teacher, the untrained policy stands in, which is
[too weak to train with](rewards.md#checking-a-judge) if it is small.

**From** is what the definition rests on: the authors' code (read, not run), the paper, others' code or notes, or the
abstract alone. A *reading* is our choice where the source is silent.
"""
FAMILIES = {
    "Episode credit": "",
    "Turn credit": "",
    "Critics": "",
    "Losses": "A ratio is 1 until the weights move, so recipes that differ in their clip take two mini-batches.",
    "Rewards": "",
    "Selection and curricula": "Replay, retiring and cooling act only when [a task returns](selection.md#curricula).",
    "Trees and other explorers": "[How they fork](exploring.md).",
    "Context and memory": "[Agents](agents.md) and [libraries](libraries.md).",
    "Distillation": "[Teachers and hints](distillation.md).",
    "Offline data and preferences": "`rl.explorer.source` names the [stored episodes](offline.md).",
    "Cold starts and phases": "Set the lengths of the [phases](phases.md) to suit your run.",
    "Several roles": "[Roles and side models](agents.md#roles).",
    "Programs and live use": "[Your own program](program.md), and [learning from use](serving.md#learning-from-use).",
    "Scale": "[Asynchronous rounds, several devices and Ray](scale.md).",
    "Images and screens": "[Agents that see](images.md). A row says where a simulator, a local site or SVG stands in.",
    "Whole pipelines": "",
    "Environments": "",
    "Synthesis": "",
    "Simulated users": "",
    "Benchmarks and studies": "A recipe sets the environment up, and [evaluation](evaluation.md) plays any model.",
}
BASES = {"code": "Code", "paper": "Paper", "others": "Others", "abstract": "Abstract", None: ""}
HEAD = "| System | Recipe | Idea | From | Departures |\n|---|---|---|---|---|"


def page() -> str:
    entries: list[tuple[str, Entry]] = [(name, read_recipe(name)) for name in recipe_names()]
    rows: dict[str, list[str]] = {family: [] for family in FAMILIES}
    for name, entry in sorted(entries, key=lambda pair: (not pair[1].systems, ",".join(pair[1].systems).lower())):
        recipe = f"[`{name}`](../src/upturn/recipes/{name}.yaml)"
        cells = [", ".join(entry.systems), recipe, entry.summary, BASES[entry.basis], entry.departs]
        rows[entry.family].append(f"| {' | '.join(cells)} |")
    sections = (
        "\n\n".join(filter(None, [f"## {family}", note, "\n".join([HEAD, *rows[family]])]))
        for family, note in FAMILIES.items()
    )
    return "\n".join([OPENING, "\n\n".join(sections)])


if __name__ == "__main__":
    print(page())
