"""A stand-in for `vllm serve` on plain transformers. tests/engines/test_vllm.py holds it to the real one's contract."""

import argparse
import json
import shlex
import sys
import threading
from pathlib import Path
from socketserver import ThreadingUnixStreamServer

import torch
from peft import PeftModel
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText, AutoProcessor
from transformers.image_utils import load_image

from tests.servers import Server, handler_for
from upturn.engines.loading import load  # Replicas are threads here, and loads must not overlap.


def write_program(folder):
    """A file to name as `sampler.program`."""
    root, path = shlex.quote(str(Path(__file__).parents[1])), folder / "vllm"
    path.write_text(f'#!/bin/sh\nPYTHONPATH={root} exec {shlex.quote(sys.executable)} -m tests.fake_vllm "$@"\n')
    path.chmod(0o755)
    return str(path)


class FakeVllm:
    def __init__(self, folder, max_tokens=4096, image_options=None):
        self.sees, self.image_options = hasattr(AutoConfig.from_pretrained(folder), "vision_config"), image_options
        self.loader = AutoModelForImageTextToText if self.sees else AutoModelForCausalLM
        self.folder, self.max_tokens, self.lock = folder, max_tokens, threading.Lock()
        self.ignores_syncs = self.raw_logprobs = self.sleeping = False
        self.sampled, self.routes = [], []
        self.restart()

    def restart(self):
        self.models = {"base": load(self.loader, self.folder, dtype=torch.float32)}
        self.version = "default"
        self.cache = {}  # Like the real prefix cache, it knows weights only by their name and the salt.

    def __call__(self, path, body, headers):
        with self.lock, torch.no_grad():
            self.routes.append(route := path.partition("?")[0])
            if route == "/v1/completions":
                return self.complete(body)
            if route == "/inference/v1/generate":
                return self.generate(body)
            if route == "/v1/models":
                own = {"max_model_len": self.max_tokens}
                return {"data": [{"id": n, "parent": None if n == "base" else "base", **own} for n in self.models]}
            if route == "/v1/load_lora_adapter":
                model = load(self.loader, self.folder, dtype=torch.float32)
                if not self.ignores_syncs:
                    self.newest = load(PeftModel, model, model_id=body["lora_path"]).eval()
                self.models[body["lora_name"]] = getattr(self, "newest", model)
            elif route == "/v1/unload_lora_adapter":
                if self.models.pop(body["lora_name"], None) is None:
                    return 404, {"error": {"message": "The lora adapter cannot be found."}}, {}
            elif route == "/collective_rpc":
                if not self.ignores_syncs:
                    self.models["base"] = load(self.loader, body["kwargs"]["weights_path"]).float()
            elif route == "/update_weight_version":
                self.version = body["new_version"]
            elif route in ("/sleep", "/wake_up"):
                self.sleeping = route == "/sleep"
            elif route not in ("/health", "/is_sleeping", "/reset_prefix_cache", "/weight_info"):
                return 404, {"detail": "Not Found"}, {}
            return {"is_sleeping": self.sleeping, "weight_version": self.version}

    def generate(self, body):
        """Each placeholder takes the next image."""
        processor, prompt = AutoProcessor.from_pretrained(self.folder), []
        pictures = [load_image(part["url"]) for part in body["content_parts"]]
        options, waiting = self.image_options or {}, iter(pictures)
        for token in body["token_ids"]:
            is_image = token == processor.image_token_id
            prompt += processor(text="<image>", images=[next(waiting)], **options).input_ids[0] if is_image else [token]
        pixels = processor.image_processor([pictures], return_tensors="pt", **options)
        answer = self.complete(body | body["sampling_params"] | {"prompt": prompt}, pixel_values=pixels.pixel_values)
        (choice,) = answer["choices"]
        choice["logprobs"] = {"content": [{"logprob": own} for own in choice["logprobs"]["token_logprobs"]]}
        return answer | {"prompt_token_ids": prompt}

    def complete(self, body, **images):
        if (name := body["model"]) not in self.models:
            return 404, {"error": {"message": f"The model `{name}` does not exist."}}, {}
        if self.sleeping or body["temperature"] > 2 or len(body["prompt"]) + body["max_tokens"] > self.max_tokens:
            return 400, {"error": {"message": "It is asleep, or the request is too long or hot."}}, {}
        if len(body.get("stop_token_ids", ())) > 128:
            return 400, {"error": {"message": "Too many stop_token_ids"}}, {}
        prompt, temperature, model = body["prompt"], body["temperature"], self.models[name]
        if "prompt_logprobs" not in body:  # The real server does not use its cache for those either.
            self.sampled.append((name, tuple(prompt), body["seed"]))
            model = self.cache.setdefault((name, body.get("cache_salt")), model)
        output = model(input_ids=torch.tensor([prompt]), **images)
        generator = torch.Generator().manual_seed(body.get("seed", 0))
        scores = output.logits[0].log_softmax(-1)
        echoed = [None, *({str(t): {"logprob": float(scores[at, t])}} for at, t in enumerate(prompt[1:]))]
        ids, logprobs, stops = [], [], body.get("stop_token_ids", ())
        while len(ids) < body["max_tokens"] and not (ids and ids[-1] in stops):
            if ids:
                output = model(input_ids=torch.tensor([ids[-1:]]), cache=output.past_key_values)
            raw, tempered = (output.logits[0, -1].div(t).log_softmax(-1) for t in (1, temperature or 1))
            ids.append(int(torch.multinomial(tempered.exp(), 1, generator=generator) if temperature else raw.argmax()))
            logprobs.append(float((raw if self.raw_logprobs else tempered)[ids[-1]]))
        choice = {"token_ids": ids, "logprobs": {"token_logprobs": logprobs}, "prompt_logprobs": echoed}
        return {"model": name, "choices": [choice | {"finish_reason": "stop" if ids[-1] in stops else "length"}]}


class SocketServer(ThreadingUnixStreamServer):
    request_queue_size = 256


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for option in (
        "command",
        "model",
        "--uds",
        "--port",
        "--max-model-len",
        "--logprobs-mode",
        "--mm-processor-kwargs",
    ):
        parser.add_argument(option)
    options, _ = parser.parse_known_args()
    fake = FakeVllm(options.model, int(options.max_model_len), json.loads(options.mm_processor_kwargs or "{}"))
    fake.raw_logprobs = options.logprobs_mode != "processed_logprobs"
    kind, address = (SocketServer, options.uds) if options.uds else (Server, ("127.0.0.1", int(options.port)))
    kind(address, handler_for(fake)).serve_forever()
