"""Holds `tensorvigil inspect --architecture` to pretrained GPT-2 and ResNet-18.

Usage: architecture_reference.py COMMAND. It needs huggingface_hub, and downloads 600 MB.
"""

import json
import subprocess
import sys
from typing import Any

from huggingface_hub import hf_hub_download

# The stem, then four stages of four convolutions, of which the last three begin with a stride.
RESNET18_WINDOWS = "7/2,3/2,3,3,3,3" + ",3/2,3,3,3" * 3


def describe(command: str, model: str, *options: str) -> Any:
    path = hf_hub_download(model, "model.safetensors")
    arguments = [command, "inspect", "--architecture", "--json", *options, path]
    return json.loads(subprocess.run(arguments, check=True, stdout=subprocess.PIPE).stdout)


def main(command: str) -> int:
    gpt2 = describe(command, "openai-community/gpt2")
    resnet = describe(command, "timm/resnet18.a1_in1k", "--windows", RESNET18_WINDOWS)
    checks = [
        ("GPT-2 parameters", gpt2["total"]["parameters"], 124_439_808),
        ("GPT-2 mask values", gpt2["total"]["buffer_values"], 12 * 1024 * 1024),
        ("GPT-2 blocks alike", gpt2["blocks"][0]["alike"], 12),
        ("GPT-2 width", gpt2["width"], 768),
        ("ResNet-18 parameters", resnet["total"]["parameters"], 11_689_512),
        ("ResNet-18 receptive field", resnet["receptive_field"]["size"], [435]),
        ("Findings", gpt2["findings"] + resnet["findings"], []),
    ]
    for name, found, known in checks:
        print(f"{name}: {found}" + ("" if found == known else f", but should be {known}"))
    return 0 if all(found == known for _, found, known in checks) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
