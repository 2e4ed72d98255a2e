#!/usr/bin/env python3
"""Saves the activations of a Hugging Face language model, as a reference for `tensorvigil diff`.

The file holds `input_ids`, each module's output under the module's name, and as `NAME.input` each
module's input that is no other's output. It needs torch, transformers and safetensors.
"""

import argparse
import json
import sys
from collections import Counter
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import save_file
from transformers import AutoModelForCausalLM, AutoTokenizer

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


def first_tensor(value: Any) -> torch.Tensor | None:
    if isinstance(value, tuple | list) and value:
        value = value[0]
    return value if isinstance(value, torch.Tensor) else None


def activations(model: torch.nn.Module, ids: torch.Tensor, pattern: str) -> dict[str, torch.Tensor]:
    """In the order of execution. A module that runs again is `NAME#2`, and so on."""
    found = {"input_ids": ids}
    seen = {id(ids): ids}  # It holds the tensors, so that no id is used twice.
    uses: Counter[str] = Counter()

    def keep(name: str, tensor: torch.Tensor | None) -> None:
        if tensor is not None and any(fnmatchcase(name, each) for each in pattern.split("|")):
            seen[id(tensor)] = tensor
            uses[name] += 1
            key = name if uses[name] == 1 else f"{name}#{uses[name]}"
            # A copy, since a later op may work in place.
            found[key] = tensor.clone(memory_format=torch.contiguous_format)

    def before(name: str, _module: torch.nn.Module, inputs: Any) -> None:
        if id(tensor := first_tensor(inputs)) not in seen:
            keep(f"{name}.input", tensor)

    def after(name: str, _module: torch.nn.Module, _inputs: Any, output: Any) -> None:
        keep(name, first_tensor(output))

    hooks = []
    for name, module in model.named_modules():
        hooks.append(module.register_forward_pre_hook(partial(before, name)))
        hooks.append(module.register_forward_hook(partial(after, name)))
    with torch.inference_mode():
        model(input_ids=ids, use_cache=False)
    for hook in hooks:
        hook.remove()
    return found


def dump(source: str, text: str, output: Path, dtype: str, pattern: str) -> int:
    ids = AutoTokenizer.from_pretrained(source)(text, return_tensors="pt").input_ids
    if ids.numel() == 0:
        raise ValueError("the text is empty")
    model = AutoModelForCausalLM.from_pretrained(source, dtype=DTYPES[dtype]).eval()
    tensors = activations(model, ids, pattern)
    if len(tensors) == 1:
        raise ValueError(f"no module's name fits {pattern!r}")
    save_file(tensors, output, metadata={"order": json.dumps(list(tensors))})
    return len(tensors)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a folder, or a name on the Hugging Face Hub")
    parser.add_argument("text", help="which the model reads in one pass")
    parser.add_argument("output", type=Path, help="the .safetensors file to write")
    parser.add_argument("--dtype", choices=DTYPES, default="f32", help="in which the model runs")
    parser.add_argument("--modules", default="*", help="a pattern of their names, with *, ? and |")
    given = parser.parse_args()
    try:
        count = dump(given.model, given.text, given.output, given.dtype, given.modules)
    except (OSError, ValueError, SafetensorError) as error:
        print(f"{given.model}: {error}", file=sys.stderr)
        return 2
    print(f"Saved {count} tensors to {given.output}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
