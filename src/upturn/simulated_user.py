"""A model that plays the user, for an environment to talk with."""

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
        self.messages += [heard, {"role": "assistant", "content": answer}]
        return answer
