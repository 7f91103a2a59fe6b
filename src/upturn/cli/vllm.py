"""Commands for vLLM: install and serve."""

import os
from typing import Annotated

import typer

from upturn.engines.vllm.installation import REQUIREMENT
from upturn.project import layout
from upturn.project.params import load_settings

vllm = typer.Typer(help="The sampler for GPUs.", no_args_is_help=True, rich_markup_mode=None)


@vllm.command()
def install(
    requirements: Annotated[list[str] | None, typer.Argument(help=f"For pip. Default: {REQUIREMENT}.")] = None,
) -> None:
    """Install vLLM into an environment of its own, in your cache folder. It takes several GB."""
    from upturn.engines.vllm.installation import install

    print(f"Installed {install(requirements or [REQUIREMENT])}")


@vllm.command()
def serve(port: Annotated[int, typer.Option(min=1, max=65535)] = 8000) -> None:
    """Run a server for this project's model on loopback, for sampler.url. Stages then need not start their own."""
    layout.enter_project()
    settings = load_settings()
    from upturn.engines.policy import Policy
    from upturn.engines.vllm.sampler import serving_of
    from upturn.engines.vllm.server import environment_for

    command = serving_of(Policy(settings.model), settings.episode.max_tokens).command(settings.sampler)
    os.execve(command[0], [*command, "--host", "127.0.0.1", "--port", str(port)], environment_for(command))
