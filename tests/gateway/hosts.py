"""A served tiny policy, whose replies may be scripted."""

import asyncio
import threading
from contextlib import contextmanager, nullcontext

from upturn.engines.sampler import Sample
from upturn.gateway.listening import address_of, bound, listening
from upturn.serving.deployment import Release
from upturn.serving.host import Host
from upturn.serving.routes import serving_app
from upturn.settings import Settings


def release_of(model, name="tiny", checkpoint=None, **sections):
    own = {"name": str(model), "precision": "fp32", "lora_rank": 2} | sections.pop("model_settings", {})
    sections = {"episode": {"max_tokens": 2000, "max_reply_tokens": 200}} | sections
    return Release(name, Settings.read({"model": own, **sections}), checkpoint)


class Typist:
    """Types `script(prompt's text)` a token at a time."""

    def __init__(self, tokenizer, script):
        self.tokenizer, self.script, self.requests = tokenizer, script, []

    def serving(self):
        return nullcontext()

    async def sample(self, request):
        self.requests.append(request)
        text, ids = self.script(self.tokenizer.decode(request.prompt)), []
        for token in [*self.tokenizer.encode(text, add_special_tokens=False), self.tokenizer.eos_token_id]:
            ids.append(token)
            if (request.watch and request.watch(ids)) or len(ids) == request.max_tokens:
                break
            await asyncio.sleep(0)
        return Sample(tuple(ids), (-1.0,) * len(ids), 0)


def scripted(host, script):
    deployment = host._deployments.newest
    deployment.sampler = Typist(deployment.renderer.tokenizer, script)
    return deployment.sampler


@contextmanager
def running(app):
    """Yields its address."""
    loop, ended = asyncio.new_event_loop(), asyncio.Event()

    async def serve():
        async with listening(app, listener):
            await ended.wait()

    with bound() as listener:
        (thread := threading.Thread(target=loop.run_until_complete, args=(serve(),), daemon=True)).start()
        try:
            yield address_of(listener)
        finally:
            loop.call_soon_threadsafe(ended.set)
            thread.join()
            loop.close()


@contextmanager
def hosted(release, key=None, **options):
    with Host(release, **options) as host, running(serving_app(host, key)) as host.url:
        yield host
