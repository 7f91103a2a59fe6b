"""A model other than the policy, asked in messages: for a reply, or for how likely it finds each of several."""

from collections.abc import Sequence

import torch

from upturn.engines.local import LocalSampler
from upturn.engines.policy import Policy
from upturn.engines.rendering import Renderer
from upturn.engines.sampler import Request, Sample
from upturn.errors import Outage
from upturn.records import Ids, Message, Turn, common_length
from upturn.settings import ModelSettings
from upturn.threads import run_to_end
from upturn.training.logprobs import logprobs_by_turn


def chat_renderer(model: Policy) -> Renderer:
    """Side models are trained with it too, so that a project can name one as a local model."""
    return model.renderer("tags")


def probes_of(prompt: Ids, replies: Sequence[Ids], name: str) -> list[Turn]:
    """A turn for each reply, whose tokens are those after the beginning that all share."""
    lead = min(common_length(replies[0], ids) for ids in replies[1:])
    return [
        Turn(f"{name}/{n}", None, "", None, prompt + ids[:lead], ids[lead:], None, 1.0, 0, {})
        for n, ids in enumerate(replies)
    ]


class Chatter:
    def __init__(self, settings: ModelSettings) -> None:
        self.model = Policy(settings)
        self.renderer = chat_renderer(self.model)

    def reply(self, messages: Sequence[Message], seed: int, max_tokens: int, temperature: float) -> str:
        prompt, sampler = self._prompt(messages, max_tokens), LocalSampler(self.model)

        async def sample() -> Sample:
            with sampler.serving():
                return await sampler.sample(Request(prompt, seed, max_tokens, temperature, self.renderer.stop_ids))

        return str(self.renderer.read(run_to_end(sample()).ids, prompt)[0]["content"])

    def chances(self, messages: Sequence[Message], leads: Sequence[str], endings: Sequence[str]) -> list[list[float]]:
        """[lead][ending] Given that the reply is the lead and one of the endings. All share one pass."""
        written = [[self.renderer.write(lead + ending) for ending in endings] for lead in leads]
        prompt = self._prompt(messages, max(len(ids) for row in written for ids in row))
        probes = [probe for number, row in enumerate(written) for probe in probes_of(prompt, row, str(number))]
        found = logprobs_by_turn(self.model, [probes])
        sums = torch.tensor([sum(found[probe.id]) for probe in probes], dtype=torch.float64)
        return sums.view(len(leads), len(endings)).softmax(-1).tolist()

    def _prompt(self, messages: Sequence[Message], room: int) -> Ids:
        prompt, network = self.renderer.opening(messages)[1], self.model.network
        if not network.takes(count := len(prompt) + room):
            raise Outage(f"{self.model.settings.name} takes {network.max_tokens} tokens, and this request has {count}")
        return prompt
