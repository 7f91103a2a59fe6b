import re
from dataclasses import replace

from pydantic import Field

from upturn.envs import Environment
from upturn.models import ChatModel, NamedModel, Withheld
from upturn.records import Task
from upturn.synthesis import SynthesisStep, Workshop
from upturn.tasks import TaskSet, spread, without_leaks

INSTRUCTION = (
    "Reword the user's request as another person might put it. Keep its exact meaning, and keep names, numbers and "
    "quoted values as they are. Do not answer it. Reply with the new wording alone."
)
MAX_GROWTH = 3


class Paraphrase(SynthesisStep):
    """`count` new phrasings of one task of each training family. After an outage, a rerun goes on."""

    model: NamedModel
    count: int = Field(1, ge=1, le=10)

    def __call__(self, found: TaskSet, workshop: Workshop) -> TaskSet:
        return with_paraphrases(found, workshop.environment, self.model, self.count)


def with_paraphrases(found: TaskSet, environment: Environment, model: ChatModel, count: int) -> TaskSet:
    training = found.split("train")
    originals = spread(training, len({task.family for task in training}), "paraphrases")
    wanted = [(task, number) for task in originals for number in range(count)]

    def reworded(entry: tuple[Task, int]) -> str:
        messages = [{"role": "system", "content": INSTRUCTION}, {"role": "user", "content": entry[0].question}]
        try:
            text: str = model.chat(messages, seed=entry[1])["content"]
        except Withheld:  # Asking again would stop the stage again.
            return ""
        return text.strip().encode("utf-8", "replace").decode()

    added, dropped = [], found.dropped.copy()
    for (task, _), text in zip(wanted, model.side_by_side(reworded, wanted), strict=True):
        if not 0 < len(text) <= MAX_GROWTH * len(task.question):
            dropped["paraphrase is empty or too long"] += 1
        elif not all(_has(text, word) for word in environment.key_words(task) if _has(task.question, word)):
            dropped["paraphrase lost a value"] += 1
        else:
            added.append(replace(task, question=text, origin="paraphrase", id=""))
    return replace(found, tasks=without_leaks([*found.tasks, *added], dropped), dropped=dropped)


def _has(text: str, word: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text))
