"""A trained policy as a plain Hugging Face model folder, with what is needed to prompt it."""

from pathlib import Path

from transformers import GenerationConfig

from upturn.agent_file import write_agent_file
from upturn.engines.policy import Policy
from upturn.envs.attempt import Attempt
from upturn.recipes import environment_of, recipe_of
from upturn.records import Message, Task
from upturn.settings import Settings
from upturn.store.checkpoints import ROLES, Checkpoint
from upturn.store.files import replacing, write_json
from upturn.threads import run_to_end
from upturn.tools import Tool

LIBRARY_FILE, LIBRARY_FORMAT = "library.json", 1


def export(settings: Settings, checkpoint: Path | None, example: Task, assets: Path, folder: Path) -> None:
    """Weights are merged and kept in fp32: bf16 would round a small adapter's changes away."""
    policy = Policy(settings.model.model_copy(update={"device": "cpu", "precision": "fp32"}), checkpoint)
    environment = environment_of(settings)
    renderer = policy.renderer(settings.model.actions)

    async def opened() -> tuple[list[Message], list[Tool]]:
        async with Attempt(environment.world(assets), example) as attempt:
            tools = [] if environment.has_own_loop else attempt.instance.tools  # A program brings its own.
            return renderer.using(tools).opening(attempt.opening)[0], tools

    messages, tools = run_to_end(opened())
    environment.close()
    generation = GenerationConfig(
        do_sample=False,
        max_new_tokens=settings.episode.max_reply_tokens,
        eos_token_id=list(renderer.stop_ids),
        pad_token_id=renderer.stop_ids[0],
    )

    def write(role: str, place: Path) -> None:
        own = Policy(policy.settings, checkpoint) if role else policy  # Merging uses a policy up.
        for name, weight in own.weights().items() if role else ():
            weight.data = own.roles[role][name]
        model = own.module.merge_and_unload() if settings.model.tuning == "lora" else own.module
        model.generation_config = generation
        model.save_pretrained(place)
        policy.tokenizer.save_pretrained(place)
        if policy.imaging:
            policy.imaging.save(place)

    with replacing(folder) as draft:
        write("", draft)
        for role in policy.roles:
            write(role, draft / ROLES / role)
        write_agent_file(draft, settings, messages, [tool.schema for tool in tools])
        saved = Checkpoint.open(checkpoint).parts.get("library") if checkpoint else None
        if saved and (library := recipe_of(settings).library) and "evaluation" in library.shown_in:
            write_json(draft / LIBRARY_FILE, {"format": LIBRARY_FORMAT, "kind": saved["kind"], "state": saved["state"]})
