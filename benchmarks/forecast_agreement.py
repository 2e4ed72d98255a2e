"""Checks the precision forecast of a Hugging Face model against what PyTorch does in f16.

The forecast is libtorch_check's, from one f32 pass over the first batch of prompts. All else is
measured here, with PyTorch's f16 kernels. It needs torch and transformers.
"""

import argparse
import collections
import copy
import json
import math
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

PROMPTS = [
    "Translate English to German: The train to the coast leaves at nine.",
    "What is the boiling point of water at sea level?",
    "Summarize: The council met on Tuesday and agreed to repair the old bridge before winter.",
    "Is this review positive or negative? The soup was cold and the waiter was rude.",
    # The forecast does not see those below.
    "Who wrote Pride and Prejudice?",
    "A farmer has 17 sheep and sells 9 of them. How many are left?",
    "Write a short poem about the sea at night.",
    "Correct the grammar: She don't like when it rain on weekends.",
    "def mean(values): return sum(values) / len(values)",
    "Quelle est la capitale de l'Australie, et combien d'habitants a-t-elle ?",
    "3.14159 2.71828 1.41421 1.61803 0.57721",
    "Dear Ms. Okafor, thank you for your letter of 12 March concerning the lease.",
    "the the the the the the the the the the the the the the the the",
    "HELP!!! MY PRINTER IS ON FIRE, WHAT DO I DO???",
    "Mitochondria produce ATP by oxidative phosphorylation across the inner membrane.",
    "Hi",
]
BATCH, TOKENS, ANSWER_TOKENS = 4, 32, 12
MASK = -1e30  # a value below it stands for -Inf
DAMAGED = 0.01  # relative L2 error; f16's rounding gives about 0.0003
MOVES = {"cat", "clone", "full", "index", "ones", "where", "zeros"}

Call = Callable[[list[Any]], Any]
Handler = Callable[[str, Call, list[Any]], Any]


class Logits(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Tensor, mask: Tensor, *answer: Tensor) -> Tensor:
        more = {"decoder_input_ids": answer[0]} if answer else {}
        return self.model(input_ids=ids, attention_mask=mask, use_cache=False, **more).logits


class Ops(TorchDispatchMode):  # type: ignore[misc]
    """Hands each op that computes floats to a handler, under the name that tv::attach gives it."""

    def __init__(self, module: Any, handler: Handler) -> None:
        super().__init__()
        self.handler = handler
        self.layers = {p._cdata: name.rpartition(".")[0] for name, p in module.named_parameters()}
        self.layer = ""
        self.counts: collections.Counter[str] = collections.Counter()

    def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kind = op.overloadpacket.__name__
        tensors = [each for each in args if isinstance(each, Tensor)]
        layer = next((self.layers[t._cdata] for t in tensors if t._cdata in self.layers), None)
        if layer not in (None, self.layer):
            self.layer, self.counts = str(layer), collections.Counter()
        self.counts[kind] += 1
        number = f"#{self.counts[kind]}" if self.counts[kind] > 1 else ""
        if op.is_view or kind in MOVES or not any(map(has_floats, tensors)):
            return op(*args, **(kwargs or {}))
        name = f"{self.layer}.{kind}{number}".lstrip(".")
        return self.handler(name, lambda given: op(*given, **(kwargs or {})), list(args))


def has_floats(value: Any) -> bool:
    """A tensor with no axes is a number in the program, which kernels take as it is."""
    return isinstance(value, Tensor) and value.is_floating_point() and value.dim() > 0


def cast(args: list[Any], dtype: Any) -> list[Any]:
    return [each.to(dtype, copy=True) if has_floats(each) else each for each in args]


def sound(values: Tensor) -> Tensor:
    return values.isfinite() & (values > MASK)


def overflowed(narrow: Tensor, wide: Tensor) -> int:
    return int((~narrow.isfinite() & sound(wide)).sum())


def inputs_overflow(narrow: list[Any], wide: list[Any]) -> bool:
    pairs = [(a, b) for a, b in zip(narrow, wide, strict=True) if has_floats(a)]
    return any(not math.isfinite(a.abs().max()) and overflowed(a, b) for a, b in pairs)


def relative_error(values: Tensor, truth: Tensor) -> float:
    error = float((values.double() - truth).norm())
    return error / max(float(truth.double().norm()), 1e-300) if math.isfinite(error) else math.inf


def run(module: Any, inputs: Iterable[Tensor], handler: Handler) -> Tensor:
    with torch.inference_mode(), torch.jit.optimized_execution(False), Ops(module, handler):
        return module(*inputs)


class Forecast:
    """Runs libtorch_check, and reads the table in its trace."""

    def __init__(self, command: list[str], *options: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            trace = Path(folder) / "forecast.jsonl"
            before = sum(os.times()[2:4])
            done = subprocess.run(
                [*command, "--forecast", "--trace", trace, *options], capture_output=True, text=True
            )
            self.seconds = sum(os.times()[2:4]) - before
            if done.returncode not in (0, 1):
                sys.exit(f"libtorch_check failed, with status {done.returncode}. {done.stderr}")
            table = next(t for t in map(json.loads, trace.read_text().splitlines()) if "rows" in t)
        if table.get("rows_left_out"):
            sys.exit("The forecast's table is too long for a trace.")
        self.text = "\n  ".join([table["headline"], *table["notes"]])
        self.rows = [dict(zip(table["columns"], row, strict=True)) for row in table["rows"]]
        self.outputs = {row["site"]: row for row in self.rows if row["part"] == "output"}
        kept = [row for row in self.rows if row["keep_in_f32"] == "yes"]  # in the order they ran
        self.keep = list(dict.fromkeys(row["site"] for row in kept))
        self.overflowing = [row["site"] for row in kept if (row["f16_headroom"] or 0) < 0]


@dataclass
class Truth:
    """What one op did in f16, on the inputs that it had in f32."""

    count: int = 0
    overflows: int = 0
    flushes: int = 0
    abs_max: float = 0
    error: float = 0
    input_overflows: bool = False


def ops_alone(module: Any, batches: list[list[Tensor]]) -> dict[str, Truth]:
    truths: dict[str, Truth] = collections.defaultdict(Truth)

    def both_ways(name: str, call: Call, args: list[Any]) -> Any:
        halves = cast(args, torch.float16)
        spilt = inputs_overflow(halves, args)
        narrow, wide = call(halves), call(args)
        if has_floats(wide):
            truth, counted = truths[name], sound(wide)
            ours, theirs = narrow[counted], wide[counted]
            truth.count += theirs.numel()
            truth.overflows += overflowed(ours, theirs)
            truth.flushes += int(((ours == 0) & (theirs != 0)).sum())
            truth.abs_max = max(truth.abs_max, float(ours.abs().max()))
            truth.error = max(truth.error, relative_error(ours, theirs))
            truth.input_overflows |= spilt
        return wide

    for inputs in batches:
        run(module, inputs, both_ways)
    return truths


def print_confusion(title: str, names: set[str], said: set[str], real: set[str]) -> None:
    said = said & names
    print(
        f"  {title}: both {len(said & real)}, only forecast {len(said - real)},",
        f"only real {len(real - said)}, neither {len(names - said - real)}",
    )
    for side, wrong in (("forecast", said - real), ("real", real - said)):
        if wrong:
            print(f"    only {side}, such as:", *sorted(wrong)[:4])


def print_ops(title: str, seen: Forecast, truths: dict[str, Truth]) -> None:
    names = set(truths) & set(seen.outputs)
    print(f"{title}: {len(names)} ops; with no forecast: {sorted(set(truths) - names) or 'none'}")
    overflowing = {n for n in names if truths[n].overflows or truths[n].input_overflows}
    damaged = {n for n in names if truths[n].error > DAMAGED}
    print_confusion("an input or the output overflows", names, set(seen.overflowing), overflowing)
    print_confusion(f"kept, against an error over {DAMAGED:.0%}", names, set(seen.keep), damaged)
    gaps: dict[str, list[tuple[float, str]]] = collections.defaultdict(list)
    for name in names:
        truth, row = truths[name], seen.outputs[name]
        if truth.input_overflows or row["f16_headroom"] is None:
            continue  # an infinite input spreads, which is not what the shares count
        for figure, count in (("overflow", truth.overflows), ("flush", truth.flushes)):
            if count or row[f"f16_{figure}"]:
                gap = 100 * abs(row[f"f16_{figure}"] - count / truth.count)
                gaps[f"error of the {figure} share in points"].append((gap, name))
        if not truth.overflows and truth.abs_max:
            gap = abs(row["f16_headroom"] - math.log2(65504 / truth.abs_max))
            gaps["error of the headroom in bits"].append((gap, name))
    for figure, found in sorted(gaps.items()):
        print_gaps(figure, found)


def print_gaps(figure: str, gaps: list[tuple[float, str]]) -> None:
    (median, _), (worst, name) = sorted(gaps)[len(gaps) // 2], max(gaps)
    print(f"  {figure}, over {len(gaps)} ops: median {median:.2g}, worst {worst:.2g} at {name}")


def print_partial_sums(command: list[str], module: Any, inputs: list[Tensor]) -> None:
    """The forecast follows a few rows of a product. This follows all, one term at a time."""
    peaks: dict[str, float] = collections.defaultdict(float)

    def follow(name: str, call: Call, args: list[Any]) -> Any:
        output = call(args)
        kind = name.rpartition(".")[2].partition("#")[0]
        if kind in ("linear", "addmm", "matmul"):
            left, right = args[1:3] if kind == "addmm" else args[:2]
            right = right.T.contiguous() if kind == "linear" else right
            sums, peak = torch.zeros_like(output), output.abs()
            for column, row in zip(left.split(1, -1), right.split(1, -2), strict=True):
                torch.maximum(peak, sums.addcmul_(column, row).abs(), out=peak)
            peaks[name] = max(peaks[name], float(peak.max()))
        return output

    run(module, inputs, follow)
    # With so much headroom asked for, the table lists every op's sums.
    every = Forecast(command, "--storage", "f64", "--accumulator", "f16", "--headroom", "64")
    ours = {row["site"]: row["abs_max"] for row in every.rows if row["part"] == "partial_sums"}
    print("The peak of the partial sums of each product")
    print_gaps("error in bits", [(abs(math.log2(v / ours[n])), n) for n, v in peaks.items()])


class WholeRun:
    """Runs each op in f16 but those in `keep`; without that, as the module has it."""

    def __init__(self, keep: Iterable[str] | None) -> None:
        self.keep = None if keep is None else set(keep)
        self.in_f16: set[str] = set()
        self.first: str | None = None

    def __call__(self, name: str, call: Call, args: list[Any]) -> Any:
        given = args
        if self.keep is not None:
            given = cast(args, torch.float32 if name in self.keep else torch.float16)
        output = call(given)
        if has_floats(output) and output.dtype == torch.float16:
            self.in_f16.add(name)
            if self.first is None and (inputs_overflow(given, args) or spoils(call, given, output)):
                self.first = name
        return output


def spoils(call: Call, args: list[Any], output: Tensor) -> bool:
    """Whether f32 would have been finite. -Inf is no fault where an input held f16's mask."""
    if output.isfinite().all():
        return False
    masked = any(has_floats(each) and bool((each == -65504).any()) for each in args)
    output = output.clamp(min=-65504) if masked else output
    return overflowed(output, call(cast(args, torch.float32))) > 0


@dataclass
class Batch:
    inputs: list[Tensor]
    real: Tensor  # the positions of the logits that are not padding
    logits: Tensor  # in f32


def print_run(
    title: str, module: Any, batches: list[Batch], seen: Forecast, keep: list[str] | None
) -> None:
    handler = WholeRun(keep)
    logits = torch.cat([run(module, each.inputs, handler)[each.real] for each in batches])
    truth = torch.cat([each.logits[each.real] for each in batches])
    same = int((logits.argmax(-1) == truth.argmax(-1)).sum())
    predicted = next((name for name in seen.overflowing if name in handler.in_f16), None)
    print(f"{title}\n  first overflow: forecast {predicted}, real {handler.first}")
    if logits.isfinite().all():
        print(f"  logits: error {relative_error(logits, truth):.2g}, top {same} of {len(truth)}")
    else:
        print(f"  logits: not finite at {int((~logits.isfinite()).any(-1).sum())} of {len(truth)}")


def make_batches(model: Any, tokenizer: Any) -> list[Batch]:
    batches = []
    for first in range(0, len(PROMPTS), BATCH):
        texts = PROMPTS[first : first + BATCH]
        encoded = tokenizer(texts, padding="max_length", truncation=True, max_length=TOKENS)
        inputs = [torch.tensor(encoded[key]) for key in ("input_ids", "attention_mask")]
        real = inputs[1].bool()
        if model.config.is_encoder_decoder:  # the decoder reads the model's own answer
            answer = model.generate(inputs[0], attention_mask=inputs[1], max_length=ANSWER_TOKENS)
            padding = (0, ANSWER_TOKENS - answer.shape[1])
            inputs.append(torch.nn.functional.pad(answer, padding, value=tokenizer.pad_token_id))
            real = inputs[2] != tokenizer.pad_token_id
            real[:, 0] = True
        batches.append(Batch(inputs, real, Logits(model)(*inputs)))
    return batches


def traced(model: Any, batches: list[Batch]) -> Any:
    module = torch.jit.trace(Logits(model), tuple(batches[0].inputs), check_trace=False)
    with torch.jit.optimized_execution(False):
        ours, theirs = module(*batches[-1].inputs), Logits(model)(*batches[-1].inputs)
    torch.testing.assert_close(ours, theirs, equal_nan=True, msg="Tracing changed the model.")
    return module


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", help="the path of libtorch_check")
    parser.add_argument("model", help="a name on the Hugging Face hub, or a folder")
    parser.add_argument("--padding", choices=["left", "right"], default="right")
    given = parser.parse_args()
    warnings.simplefilter("ignore")  # the tracer's, which `traced` answers
    torch.set_grad_enabled(False)

    family = transformers.AutoModelForCausalLM
    if transformers.AutoConfig.from_pretrained(given.model).is_encoder_decoder:
        family = transformers.AutoModelForSeq2SeqLM
    model = family.from_pretrained(given.model, dtype=torch.float32, attn_implementation="eager")
    tokenizer = transformers.AutoTokenizer.from_pretrained(given.model, padding_side=given.padding)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    batches = make_batches(model, tokenizer)
    shown, others = batches[:1], batches[1:]
    module = traced(model, batches)
    print(f"{given.model}, torch {torch.__version__}, transformers {transformers.__version__}")
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/{index}.pt" for index in range(1 + len(shown[0].inputs))]
        module.save(files[0])
        for tensor, file in zip(shown[0].inputs, files[1:], strict=True):
            torch.save(tensor, file)
        command = [given.command, *files]
        seen, wary = Forecast(command), Forecast(command, "--headroom", "2")
        print(f"The forecast took {seen.seconds:.1f} s of CPU time\n  {seen.text}")
        print_partial_sums(command, module, shown[0].inputs)

    print_ops("Each op alone", seen, ops_alone(module, [each.inputs for each in shown]))
    print_ops("The same, on other prompts", seen, ops_alone(module, [b.inputs for b in others]))
    print_run("Every op in f16", module, shown, seen, [])
    print_run(f"{len(seen.keep)} ops kept in f32", module, shown, seen, seen.keep)
    print_run("The same, on other prompts", module, others, seen, seen.keep)
    print_run(f"With 2 bits to spare, {len(wary.keep)} ops", module, others, wary, wary.keep)
    print_run("model.half()", traced(copy.deepcopy(model).half(), batches), shown, seen, None)
    stock = family.from_pretrained(given.model, dtype=torch.float16, attn_implementation="eager")
    print_run("from_pretrained(dtype=float16)", traced(stock, batches), shown, seen, None)


if __name__ == "__main__":
    main()
