"""How `mlflow.pyfunc.load_model` loads a registered policy. It is copied into the model, and does not need upturn."""

import json
from pathlib import Path
from typing import Any


class Policy:
    def __init__(self, folder: Path) -> None:
        import torch
        from peft import PeftModel
        from transformers import AutoModelForCausalLM, AutoModelForImageTextToText, AutoProcessor, AutoTokenizer

        named = json.loads((folder / "checkpoint.json").read_bytes())["model"]
        self.agent = json.loads((folder / "agent.json").read_bytes())
        self.tokenizer = AutoTokenizer.from_pretrained(named["name"], revision=named["revision"])
        whole = next((folder / name for name in ("policy", "base") if (folder / name / "config.json").exists()), None)
        source = {"revision": named["revision"]} if whole is None else {}
        self.processor, loader = None, AutoModelForCausalLM
        if self.agent.get("vision"):
            self.processor = AutoProcessor.from_pretrained(named["name"], revision=named["revision"])
            self.processor.image_processor.do_image_splitting = self.agent["image_tiles"]
            loader = AutoModelForImageTextToText
        model = loader.from_pretrained(whole or named["name"], dtype=torch.float32, **source)
        if named["tuning"] == "lora":
            model = PeftModel.from_pretrained(model, folder / "policy").merge_and_unload()
        self.model = model.to("cuda" if torch.cuda.is_available() else "cpu").eval()

    def get_raw_model(self) -> Any:
        return self.model

    def predict(self, model_input: Any, params: Any = None) -> list[str]:
        """The policy's next reply to each of some questions or conversations. Running its tools is the caller's job."""
        if hasattr(model_input, "iloc"):  # A DataFrame, as MLflow's server passes: the first column counts.
            model_input = model_input.iloc[:, 0].tolist()
        if isinstance(model_input, str) or (len(model_input) and isinstance(model_input[0], dict)):
            model_input = [model_input]
        return [self._reply(entry) for entry in model_input]

    def _reply(self, entry: Any) -> str:
        messages = [{"role": "user", "content": str(entry)}] if isinstance(entry, str) else list(entry)
        if self.agent["system_prompt"] and messages[0]["role"] != "system":
            messages.insert(0, {"role": "system", "content": self.agent["system_prompt"]})
        tools = self.agent["tools"] if self.agent["actions"] == "native" else None
        options = {"tools": tools, "add_generation_prompt": True, "return_tensors": "pt"}
        if self.processor:
            messages = [{**message, "content": _parts(message.get("content") or "")} for message in messages]
            inputs = self.processor.apply_chat_template(messages, tokenize=True, return_dict=True, **options)
        else:
            inputs = self.tokenizer.apply_chat_template(messages, **options)
        own = self.model.generation_config.eos_token_id
        stops = sorted({*(own if isinstance(own, list) else [own]), self.tokenizer.eos_token_id} - {None})
        greedy = {"do_sample": False, "repetition_penalty": 1.0, "max_new_tokens": self.agent["max_reply_tokens"]}
        output = self.model.generate(
            **inputs.to(self.model.device), eos_token_id=stops, pad_token_id=stops[0], **greedy
        )
        ids = output[0, inputs["input_ids"].shape[1] :].tolist()
        return str(self.tokenizer.decode(ids[:-1] if ids[-1] in stops else ids))


def _parts(content: Any) -> list[dict[str, Any]]:
    """The processor would fetch any address or file that a caller names."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    parts = []
    for part in content:
        if part["type"] == "text":
            parts.append({"type": "text", "text": part["text"]})
        elif (url := str(part.get("image_url", {}).get("url"))).startswith("data:image/"):
            parts.append({"type": "image", "url": url})
        else:
            raise ValueError("a part must be text, or an image_url whose url is data:image/...;base64,...")
    return parts


def _load_pyfunc(path: str) -> Policy:
    return Policy(Path(path))
