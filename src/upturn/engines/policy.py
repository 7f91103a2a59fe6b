"""The policy: a model, the weights of it that are trained, and their place on disk."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from copy import deepcopy
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import torch
import transformers
from peft import LoraConfig, PeftModel, get_peft_model, load_peft_weights, set_peft_model_state_dict
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoModelForImageTextToText, AutoTokenizer

from upturn.engines.allocator import keep_freed_memory
from upturn.engines.linear import fuse_adapters
from upturn.engines.loading import LOADING, load, load_named
from upturn.engines.locating import (
    ADAPTER_CONFIG,
    PROCESSOR_TEMPLATE,
    TOKENIZER,
    WEIGHTS,
    has_chat_template,
    model_file,
    policy_layers,
    read_config,
    sees,
)
from upturn.engines.network import Network
from upturn.engines.rendering import Renderer
from upturn.errors import InputError
from upturn.hashing import seed_of
from upturn.settings import ModelSettings
from upturn.store.checkpoints import ROLES, Checkpoint

if TYPE_CHECKING:
    from upturn.engines.imaging import Imaging
    from upturn.training.ranks import Ranks

Weights = dict[str, Tensor]


class Edition(NamedTuple):
    """A copy of all that training changes in a policy."""

    version: int
    sets: dict[str, Weights]  # Its own are "".


class Policy:
    def __init__(
        self, settings: ModelSettings, folder: Path | None = None, *, seed: int = 0, in_main_memory: bool = False
    ) -> None:
        """Load the weights of the checkpoint in `folder`, or else those that training starts from.

        `in_main_memory` keeps them off the GPU, where other processes do all of the computing.
        """
        transformers.utils.logging.disable_progress_bar()
        keep_freed_memory()
        self.settings = settings
        self.version = Checkpoint.open(folder).step if folder else 0  # RL updates so far.
        self.device, dtype = choose_device(settings, elsewhere=in_main_memory)  # Where it computes.
        device = torch.device("cpu") if in_main_memory else self.device
        whole, adapter = policy_layers(settings.start, folder)
        self.base_folder = whole  # None: the weights under the adapter are those of the named model.
        # Frozen weights can be stored as they are used. Trained ones need fp32, or small updates round to nothing.
        stored = dtype if settings.tuning == "lora" else torch.float32
        if whole:
            model = load(_loader(settings), whole, dtype=stored)
        else:
            with suppress(InputError):
                model_file(settings, "generation_config.json")
            model = load_named(_loader(settings), settings, WEIGHTS, dtype=stored)
        self.tokenizer = load_tokenizer(settings)
        self.imaging = load_imaging(settings, self.tokenizer)
        with LOADING:  # New adapters take the default dtype, and draw from the global generator.
            self.module: Any = _trainable(model.to(device), settings, adapter, seed).eval()  # No dropout in RL.
        fuse_adapters(self.module)
        model = self.module.get_base_model() if settings.tuning == "lora" else self.module
        self.network = Network(model, dtype, self.imaging, kernels=settings.kernels)
        # More sets of the trained weights. Those of roles and side models are saved with the policy.
        self.roles = {path.name: self._read(path) for path in sorted((folder / ROLES).glob("*/"))} if folder else {}
        self.lent: dict[str, Weights] = {}  # Whoever lends one keeps it.
        self.edits = 0  # Changes to the weights that were not updates.
        self.ranks: Ranks | None = None  # The processes that compute its passes, if this one does not.

    def renderer(self, actions: Literal["tags", "native"] | None = None) -> Renderer:
        return Renderer(self.tokenizer, actions or self.settings.actions, self.stop_ids, self.imaging)

    @property
    def stamp(self) -> object:
        """It changes when any set of the weights does."""
        return self.version, self.edits, list(self.named)

    def twin(self) -> "Policy":
        """A policy that another thread or process can sample from. It shares the frozen weights."""
        twin = object.__new__(Policy)
        frozen = {id(weight): weight for weight in self.module.parameters() if not weight.requires_grad}
        vars(twin).update(vars(self), roles={}, lent={}, ranks=None)
        twin.module, twin.network = deepcopy((self.module, self.network), frozen)
        return twin

    def edition(self) -> Edition:
        sets: dict[str, Mapping[str, Tensor]] = {"": self.weights(), **self.named}
        return Edition(self.version, {name: self.on_device(weights) for name, weights in sets.items()})

    def take(self, edition: Edition) -> None:
        """Of a twin. It keeps the tensors."""
        device, self.version = self.network.device, edition.version
        for name, weight in self.weights().items():
            weight.data = edition.sets[""][name].to(device)
        self.roles = {name: {key: t.to(device) for key, t in own.items()} for name, own in edition.sets.items() if name}

    @property
    def named(self) -> dict[str, Weights]:
        return self.roles | self.lent

    @property
    def stop_ids(self) -> list[int]:
        """All that is taken from the model's generation settings."""
        ids = self.network.model.generation_config.eos_token_id
        return [] if ids is None else [ids] if isinstance(ids, int) else list(ids)

    def weights(self) -> dict[str, torch.nn.Parameter]:
        """Those that are trained."""
        return {name: weight for name, weight in self.module.named_parameters() if weight.requires_grad}

    def copy_of_weights(self) -> dict[str, Tensor]:
        return {name: weight.detach().to("cpu", copy=True) for name, weight in self.weights().items()}

    def on_device(self, weights: Mapping[str, Tensor]) -> Weights:
        """A copy."""
        return {name: weight.detach().to(self.network.device, copy=True) for name, weight in weights.items()}

    def wearing(self, name: str) -> AbstractContextManager[None]:
        """Hold the set of that name, if there is one. An optimizer's step then changes that set."""
        return self.holding(self.named[name]) if name in self.named else nullcontext()

    @contextmanager
    def holding(self, weights: Mapping[str, Tensor]) -> Iterator[None]:
        """Be another policy for a while, for example the one that RL started from."""
        own = {name: weight.data for name, weight in self.weights().items()}
        try:
            for name, weight in self.weights().items():
                weight.data = weights[name].to(weight.device)
            yield
        finally:
            for name, weight in self.weights().items():
                weight.data = own[name]

    def save(self, folder: Path) -> None:
        """Write a PEFT adapter or a transformers model. Equal weights give equal bytes."""
        if self.settings.tuning == "full":
            self.module.save_pretrained(folder)
            return
        self.module.save_pretrained(folder, save_embedding_layers=False)
        (folder / "README.md").unlink(missing_ok=True)
        config = json.loads((folder / ADAPTER_CONFIG).read_text())
        if isinstance(config["target_modules"], list):  # PEFT writes a set, in an order that changes between processes.
            config["target_modules"].sort()
        (folder / ADAPTER_CONFIG).write_text(json.dumps(config, indent=2, sort_keys=True))

    def _read(self, folder: Path) -> Weights:
        """What `save` wrote."""
        if self.settings.tuning == "full":
            saved = dict(load(_loader(self.settings), folder, dtype=torch.float32).named_parameters())
            return self.on_device({name: saved[name] for name in self.weights()})
        with self.holding(weights := self.on_device(self.weights())):
            set_peft_model_state_dict(self.module, load_peft_weights(str(folder), device="cpu"))
        return weights


def choose_device(settings: ModelSettings, *, elsewhere: bool = False) -> tuple[torch.device, torch.dtype]:
    """`elsewhere`: the GPUs may be on other machines."""
    cuda = torch.cuda.is_available()
    if elsewhere and settings.device == "cuda" and not cuda:
        return torch.device("cuda"), torch.float32 if settings.precision == "fp32" else torch.bfloat16
    device = torch.device(("cuda" if cuda else "cpu") if settings.device == "auto" else settings.device)
    if device.type == "cuda" and not cuda:
        raise InputError(f"model.device is {settings.device}, but PyTorch finds no GPU")
    if settings.precision != "auto":
        half = settings.precision == "bf16"
    elif device.type == "cuda":
        half = torch.cuda.is_bf16_supported(including_emulation=False)
    else:  # Without the instructions, bf16 is emulated and slower than fp32.
        half = torch.cpu._is_avx512_bf16_supported()
    return device, torch.bfloat16 if half else torch.float32


def load_tokenizer(settings: ModelSettings) -> Any:
    has_chat_template(settings)  # That fetches it.
    tokenizer = load_named(AutoTokenizer, settings, TOKENIZER)
    if sees(settings) and (path := model_file(settings, PROCESSOR_TEMPLATE)):  # The tokenizer's may know no images.
        tokenizer.chat_template = read_config(path)["chat_template"]
    return tokenizer


def load_imaging(settings: ModelSettings, tokenizer: Any) -> "Imaging | None":
    if not sees(settings):
        return None
    from upturn.engines.imaging import Imaging

    return Imaging(settings, tokenizer)


def load_renderer(settings: ModelSettings) -> Renderer:
    """Without the model's weights."""
    tokenizer = load_tokenizer(settings)
    return Renderer(tokenizer, settings.actions, imaging=load_imaging(settings, tokenizer))


def _loader(settings: ModelSettings) -> Any:
    return AutoModelForImageTextToText if sees(settings) else AutoModelForCausalLM


def _trainable(model: Any, settings: ModelSettings, adapter: Path | None, seed: int) -> Any:
    if adapter:
        model = PeftModel.from_pretrained(model, adapter, is_trainable=True)
    if settings.tuning == "full":
        return (model.merge_and_unload() if adapter else model).requires_grad_()
    if adapter:
        return model
    targets = _language_layers(model) if sees(settings) else "all-linear"
    config = LoraConfig(
        r=settings.lora_rank,
        lora_alpha=settings.lora_alpha,
        target_modules=targets,
        exclude_modules=_routers(model),
        task_type="CAUSAL_LM",
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed_of(seed, "lora"))
        return get_peft_model(model, config)


def _routers(model: Any) -> str | None:
    """A pattern for those that pass for linear layers. They return their choice of experts, and take no adapter."""
    linear = ((name, own) for name, own in model.named_modules() if isinstance(own, torch.nn.Linear))
    return "|".join(re.escape(name) for name, own in linear if type(own).__name__.endswith("Router")) or None


def _language_layers(model: Any) -> str:
    """A pattern for the linear layers of its language model."""
    decoder = model.get_decoder()
    path = next(name for name, module in model.named_modules() if module is decoder)
    kinds = {name.rpartition(".")[2] for name, own in decoder.named_modules() if isinstance(own, torch.nn.Linear)}
    return rf"{re.escape(path)}\..*\.({'|'.join(sorted(kinds))})"
