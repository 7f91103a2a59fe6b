"""A model that plays the user, for an environment to talk with."""

from copy import copy
from typing import Self

from upturn.models import ChatModel
from upturn.records import Message

INSTRUCTION = (
    "You are a person who is being helped by an assistant. Answer briefly, in your own voice, and say only what you "
    "are asked. This is what you want and know:\n"
)


class SimulatedUser:
    """One for each episode. Its roles are swapped: to this model, the policy's words come from the user."""

    def __init__(self, model: ChatModel, scenario: str, *, seed: int = 0) -> None:
        self.model, self.seed = model, seed
        self.messages: list[Message] = [{"role": "system", "content": INSTRUCTION + scenario}]

    def reply(self, text: str) -> str:
        """It blocks, so call it from a tool that is not `async`. An outage ends the episode unscored."""
        heard: Message = {"role": "user", "content": text}
        answer: str = self.model.chat([*self.messages, heard], seed=self.seed)["content"]
        self.remember(text, answer)
        return answer

    def remember(self, heard: str, said: str) -> None:
        """Take an exchange as its own, such as an opening that the task prescribes."""
        self.messages = [*self.messages, {"role": "user", "content": heard}, {"role": "assistant", "content": said}]

    def fork(self) -> Self:
        """Another user with the same memories."""
        return copy(self)
