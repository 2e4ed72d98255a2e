"""Reads the manual: README.md and the pages under docs/."""

import re
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


@dataclass
class Block:
    page: Path
    anchor: str  # of the heading above it
    language: str
    line: int  # of its first line of text
    lines: list = field(default_factory=list)

    @property
    def section(self):
        return f"{self.page.name}#{self.anchor}"

    @property
    def place(self):
        return f"{self.page}:{self.line}"

    @property
    def text(self):
        return "\n".join(self.lines) + "\n"


@dataclass
class Page:
    path: Path
    anchors: list = field(default_factory=list)
    blocks: list = field(default_factory=list)
    prose: list = field(default_factory=list)  # line numbers and lines, outside the blocks


def anchor_of(heading, taken):
    """As GitHub makes it."""
    plain = re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", heading)
    stem = re.sub(r"[^\w\- ]", "", plain.lower()).replace(" ", "-")
    anchor, repeats = stem, 0
    while anchor in taken:
        repeats += 1
        anchor = f"{stem}-{repeats}"
    return anchor


def read_page(path):
    page, block, closing = Page(path), None, ""
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        if block and line.strip() == closing:
            block = None
        elif block:
            block.lines.append(line)
        elif fence := re.match(r"\s*(```+|~~~+)(.*)", line):
            closing = fence[1]
            anchor = page.anchors[-1] if page.anchors else ""
            block = Block(path, anchor, fence[2].strip(), number + 1)
            page.blocks.append(block)
        else:
            page.prose.append((number, line))
            if heading := re.match(r"#+ +(.*)", line):
                page.anchors.append(anchor_of(heading[1].strip(), page.anchors))
    if block:
        raise SystemExit(f"{block.place}: this block is never closed")
    return page


def read_manual():
    return [read_page(path) for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]]
