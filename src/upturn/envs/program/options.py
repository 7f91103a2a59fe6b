"""The settings of `env.name: program`."""

import shlex
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from upturn.envs.problems import SourceOptions
from upturn.envs.program.launching import QUESTION

SHELL = frozenset({"|", "||", "&&", ";", "<", ">", ">>", "2>&1"})
Word = Annotated[str, Field(min_length=1)]


class ProgramOptions(SourceOptions):
    source: str | None = Field(None, min_length=1, description="a table of tasks; null, with no program, is a sample")
    command: Word | Annotated[list[str], Field(min_length=1)] | None = Field(
        None, description="such as python agent.py"
    )
    function: Word | None = Field(None, description="or module:function, which starts far sooner")
    code: list[Word] = Field([], description="more files or folders that it depends on")
    reward: Literal["answer", "output", "gateway"] = Field("answer", description="answer, output or gateway")
    checker: Word | None = Field(None, description="module:function, which judges in the place of answer")
    failures: list[Word] = Field([], description="errors that are the model's fault, such as [MaxTurnsExceeded]")
    seconds: PositiveFloat = Field(300.0, description="for one episode, without its waits for the model")
    reward_seconds: PositiveFloat = Field(60.0, description="to wait for a reward that comes through the gateway")
    batch_seconds: PositiveFloat = Field(2.0, description="that the local sampler waits for slower programs")
    problems: PositiveInt = Field(2000, description="of the sample")

    @model_validator(mode="after")
    def _is_one_program(self) -> Self:
        if self.command and self.function:
            raise ValueError("command and function are both set; keep one")
        if self.checker and self.reward != "answer":
            raise ValueError(f"there is a checker, but reward is {self.reward}; keep one")
        if (self.command or self.function) and not self.source:
            raise ValueError("the program has no tasks; set env.source to a table with a column of questions")
        if self.command and not self.words:
            raise ValueError("command is empty")
        if isinstance(self.command, str) and (SHELL & set(self.words) or "=" in self.words[0]):
            raise ValueError("no shell reads command; put it in a script, or write sh -c '...'")
        if any(QUESTION in word and word != QUESTION for word in self.words) or self.words[:1] == [QUESTION]:
            raise ValueError(f"{QUESTION} must be a whole argument of command, so that nothing takes it for code")
        return self

    @property
    def has_own_signals(self) -> bool:
        return self.reward != "answer" or bool(self.checker)

    @property
    def words(self) -> list[str]:
        return shlex.split(self.command) if isinstance(self.command, str) else self.command or []
