"""Writes a source file with the manual's C++ blocks. Usage: write_unit.py CONTEXT OUTPUT

A context, contexts/NAME.cpp.in, is C++ that gives fragments the names that they use. Its line
`@block PAGE#ANCHOR [N]` stands for the first, or the Nth, C++ block under that heading. Blocks
that no context places are added to the context `library`, so that none goes uncompiled.

Blank lines split a context into parts, and a block's includes are moved to the top of its part.
"""

import re
import sys
from collections import Counter
from pathlib import Path

from pages import read_manual

CONTEXTS = Path(__file__).resolve().parent / "contexts"
MARK = re.compile(r"\s*@block (\S+)(?: (\d+))?")


def key_of(mark):
    return mark[1], int(mark[2] or 1)


def code_blocks():
    blocks, seen = {}, Counter()
    for page in read_manual():
        for block in page.blocks:
            if block.language == "cpp":
                seen[block.section] += 1
                blocks[block.section, seen[block.section]] = block
    return blocks


def unplaced(blocks):
    left = dict(blocks)
    for context in sorted(CONTEXTS.glob("*.cpp.in")):
        for number, line in enumerate(context.read_text(encoding="utf-8").splitlines(), 1):
            if (mark := MARK.fullmatch(line)) and not left.pop(key_of(mark), None):
                sys.exit(f"{context}:{number}: the manual has no such block, or it is placed twice")
    return left.values()


def origin(path, number):
    return f'#line {number} "{path.as_posix()}"'


def split(block):
    """Its includes, and the rest. A `main` becomes `run_main`, so that many can share a file."""
    includes, body = [], [origin(block.page, block.line)]
    for number, line in enumerate(block.lines, block.line):
        if line.startswith("#include"):
            includes += [origin(block.page, number), line]
            body.append("")
        else:
            body.append(re.sub(r"^int main\(", "inline auto run_main(", line))
    return includes, body


def fill(context, blocks):
    out, number = [], 1
    for part in context.read_text(encoding="utf-8").split("\n\n"):
        body = [origin(context, number)]
        for line in part.split("\n"):
            number += 1
            if mark := MARK.fullmatch(line):
                includes, code = split(blocks[key_of(mark)])
                out += includes
                body += [*code, origin(context, number)]
            else:
                body.append(line)
        out += body
        number += 1
    return out


def alone(block, name):
    includes, body = split(block)
    is_program = re.search(r"^int main\(", block.text, re.MULTILINE)
    return [
        *includes,
        f"namespace {name} {{" if is_program else f"inline void {name}() {{",
        *body,
        "}",
    ]


def main(name, output):
    blocks = code_blocks()
    left = unplaced(blocks)
    lines = fill(CONTEXTS / f"{name}.cpp.in", blocks)
    if name == "library":
        for index, block in enumerate(left):
            lines += alone(block, f"unplaced_{index}")
    text = "\n".join(lines) + "\n"
    # A change to the prose alone compiles nothing, unless it moves a block.
    if not output.exists() or output.read_text(encoding="utf-8") != text:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
