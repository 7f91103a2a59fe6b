"""The options that decide which tasks there are."""

from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveInt, field_validator

from upturn.envs.problems import SourceOptions
from upturn.envs.sql.access import AccessOptions
from upturn.envs.sql.inference import Mark
from upturn.envs.sql.postgres.address import without_secret
from upturn.envs.sql.sources import find_question_files
from upturn.records import Split
from upturn.store.sources import is_local


class TaskOptions(AccessOptions, SourceOptions):
    questions: str | None = Field(None, min_length=1)
    decimal_mark: Mark | None = None
    data_version: str | None = Field(None, min_length=1)
    databases: PositiveInt = 150
    queries: PositiveInt = 1800
    phrasings: int = Field(2, ge=1, le=3)
    split_by: Literal["query", "database"] | None = None

    _without_secret = field_validator("source")(without_secret)

    def question_files(self) -> dict[str, Split | None]:
        if self.questions:
            return {self.questions: None}
        found = find_question_files(Path(self.source)) if self.source and is_local(self.source) else {}
        return {str(path): split for path, split in found.items()}
