import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveInt

from upturn.engines.loading import load, load_named
from upturn.engines.locating import TOKENIZER, WEIGHTS, revision_of
from upturn.envs.search.corpus import Corpus
from upturn.envs.search.passages import Passage
from upturn.envs.search.retrievers import Retriever, Search, best
from upturn.errors import InputError
from upturn.hashing import digest
from upturn.progress import progress
from upturn.settings import ModelSettings
from upturn.store.files import replacing, user_cache

ENCODER, VECTORS = "encoder", "vectors.npy"
BATCH = 32
Vectors = NDArray[np.float32]


class Dense(Retriever):
    """Exact cosine search over a transformers encoder's embeddings.

    The encoder is stored beside them, so that queries meet the same weights on every machine.
    """

    model: str = Field("sentence-transformers/all-MiniLM-L6-v2", min_length=1)  # On the hub, or a folder.
    pooling: Literal["mean", "first"] = "mean"
    query_prefix: str = ""  # E5 wants "query: " and "passage: ".
    passage_prefix: str = ""
    max_tokens: PositiveInt = 256
    device: Literal["cpu", "cuda"] = "cpu"  # For the passages. Queries are embedded on the CPU.

    def revision(self) -> str:
        with self._blaming_the_option():
            return revision_of(ModelSettings(name=self.model))

    def index(self, corpus: Corpus, folder: Path) -> None:
        import torch

        of_model, of_tokenizer = _loaders()
        if self.device == "cuda" and not torch.cuda.is_available():
            raise InputError("env.retriever.device is cuda, but torch finds no GPU")
        with self._blaming_the_option():
            encoder = load_named(of_model, ModelSettings(name=self.model), WEIGHTS, dtype=torch.float32)
            tokenizer = load_named(of_tokenizer, ModelSettings(name=self.model), TOKENIZER)
        for stored in (encoder, tokenizer):
            stored.save_pretrained(folder / ENCODER)
        texts = [f"{self.passage_prefix}{passage}" for passage in corpus.passages]
        # `upturn init`, `upturn check` and the stage each make the tasks, and only the first should pay for this.
        key = digest(self.model_dump(exclude={"model", "query_prefix"}), self.revision(), texts)
        if not (cached := user_cache() / "vectors" / f"{key}.npy").exists():
            vectors = self._embed_all(encoder.to(self.device), tokenizer, texts)
            with replacing(cached) as draft, draft.open("wb") as file:
                np.save(file, vectors)
        np.save(folder / VECTORS, np.load(cached, mmap_mode="r"))

    def open(self, corpus: Corpus, folder: Path) -> Search:
        encoder, tokenizer = (load(loader, folder / ENCODER) for loader in _loaders())
        vectors, lock = np.load(folder / VECTORS, mmap_mode="r"), threading.Lock()

        def search(query: str, limit: int) -> list[Passage]:
            with lock:  # One at a time: in a batch, a query's vector would depend on which others came with it.
                (vector,) = self._embed(encoder, tokenizer, [self.query_prefix + query])
            return [corpus.passages[place] for place in best(vectors @ vector, limit)]

        return search

    def _embed_all(self, encoder: Any, tokenizer: Any, texts: Sequence[str]) -> Vectors:
        order = np.argsort([len(text) for text in texts], kind="stable")  # Like lengths need little padding.
        vectors = np.empty((len(texts), encoder.config.hidden_size), np.float32)
        with progress("embedding passages", len(texts)) as advance:
            for places in np.split(order, range(BATCH, len(order), BATCH)):
                vectors[places] = self._embed(encoder, tokenizer, [texts[place] for place in places])
                advance(len(places), "")
        return vectors

    def _embed(self, encoder: Any, tokenizer: Any, texts: list[str]) -> Vectors:
        import torch

        limit = min(
            self.max_tokens, tokenizer.model_max_length, getattr(encoder.config, "max_position_embeddings", 512)
        )
        batch = tokenizer(
            texts, padding=True, padding_side="right", truncation=True, max_length=limit, return_tensors="pt"
        ).to(encoder.device)
        with torch.inference_mode():
            states = encoder(**batch).last_hidden_state  # (texts, tokens, hidden)
            pooled = states[:, 0] if self.pooling == "first" else (states * batch["attention_mask"][..., None]).sum(1)
            return torch.nn.functional.normalize(pooled, dim=-1).cpu().numpy()

    @contextmanager
    def _blaming_the_option(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(str(error).replace("model.name", "env.retriever.model")) from None
        except (OSError, ValueError) as error:
            raise InputError(f"env.retriever.model: {self.model} cannot be loaded: {error!s:.200}") from None


def _loaders() -> tuple[Any, Any]:
    import transformers

    transformers.utils.logging.disable_progress_bar()
    return transformers.AutoModel, transformers.AutoTokenizer
