"""The options that decide which tasks there are, and what is stored with them."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from upturn.envs.problems import SourceOptions
from upturn.envs.search.gazetteer import MAX_PAGES
from upturn.envs.search.retrievers import Retriever
from upturn.envs.search.retrievers.bm25 import Bm25
from upturn.parts import Nested

MAX_HOPS = 9


class TaskOptions(SourceOptions):
    source: str | None = Field(
        None, min_length=1, description="a folder of documents, a corpus or a HotpotQA-style set; null generates pages"
    )
    questions: str | None = Field(None, min_length=1, description="your own; null reads the source's, or synthesises")
    corpus_only: bool = Field(False, description="true synthesises, though the source has questions")
    passage_chars: int = Field(800, ge=100, le=20_000, description="longer texts are cut, between sentences")
    retriever: Annotated[Retriever, Nested(Retriever)] = Field(Bm25(), description="bm25, dense or server")
    top_k: int = Field(3, ge=1, le=100, description="passages that one call shows")
    pages: int = Field(1500, ge=50, le=MAX_PAGES, description="how many to generate when there is no source")
    walks: PositiveInt = Field(2400, description="the most questions to synthesise")
    hops: list[Annotated[int, Field(ge=1, le=MAX_HOPS)]] = Field(
        [1, 2, 3], min_length=1, description="the numbers of pages that a synthesised question may need"
    )
    blurred_share: float = Field(0.2, ge=0, le=1, description="of those that describe their first page, not name it")
    conversation_share: float = Field(0.0, ge=0, le=1, description="of those that are the last turn of a conversation")
    job: Literal["answer", "refine"] = Field("answer", description="refine: mend a knowledge base so that it answers")

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.job == "refine" and (self.questions or self.conversation_share):
            raise ValueError("job is refine, whose tasks are plain walks; unset questions and conversation_share")
        if self.questions and self.corpus_only:
            raise ValueError("corpus_only asks for synthesis, and questions for your own; set only one of them")
        if not (self.retriever.needs_corpus or self.source or self.questions):
            raise ValueError("a server does not have the generated pages; give env.questions, or its corpus as source")
        return self
