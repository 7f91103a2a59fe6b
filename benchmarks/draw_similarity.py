"""What the draw environment's similarity gives to images that are not the target."""

from contextlib import closing
from pathlib import Path
from random import Random
from statistics import fmean

import numpy as np
from PIL import Image as Pillow
from PIL.ImageFilter import GaussianBlur

from upturn.envs.draw import DrawEnvironment
from upturn.envs.draw.similarity import similarity
from upturn.envs.draw.teacher import slip
from upturn.images import Image

TARGETS = 40
KINDS = {"shapes": {}, "masks": {"synthesis": "masks", "parts": 3}, "charts": {"language": "matplotlib"}}


def measure(environment: DrawEnvironment) -> dict[str, list[float]]:
    tasks, side = environment.tasks(Path()).tasks[:TARGETS], environment.size
    targets = [environment.target_of(task, Path()) for task in tasks]
    pictures = [target.picture() for target in targets]
    noise = np.random.default_rng(0).integers(0, 256, (TARGETS, side, side), dtype=np.uint8)
    others = {
        "A blank canvas": [Pillow.new("RGB", own.size, "white") for own in pictures],
        "A fill of its mean colour": [own.resize((1, 1)).resize(own.size) for own in pictures],
        "Noise": [Pillow.fromarray(own) for own in noise],
        **{
            f"A blur of {percent}% of the side": [own.filter(GaussianBlur(side * percent / 100)) for own in pictures]
            for percent in (4, 2, 1)
        },
        "Another target": [*pictures[1:], pictures[0]],
        "One colour or number wrong": [
            environment.scored([slip(task.reference["code"], Random(task.id))], None)[0].picture() for task in tasks
        ],
    }
    return {name: list(map(similarity, map(Image.of, own), targets)) for name, own in others.items()}


def main() -> None:
    columns = []
    for options in KINDS.values():
        with closing(DrawEnvironment(problems=2 * TARGETS, **options)) as environment:
            columns.append(measure(environment))
    print(f"| | {' | '.join(f'`{kind}`' for kind in KINDS)} |\n|---|{'---|' * len(KINDS)}")
    for name in columns[0]:
        print(f"| {name} | {' | '.join(f'{fmean(own[name]):.2f} ({max(own[name]):.2f})' for own in columns)} |")


if __name__ == "__main__":
    main()
