"""Holds the manual to the product: its links, its JSON and the output that it shows."""

import json
import os
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest
from pages import ROOT, read_manual, read_page
from write_unit import CONTEXTS

PAGES = read_manual()
BLOCKS = [block for page in PAGES for block in page.blocks]
# On these, a `text` block is what its section's code prints, and a `console` block is run.
PAGES_THAT_RUN = ["README.md", "docs/extending.md", "docs/finding_a_nan.md"]


def run(folder, program, *arguments):
    programs = {
        "tensorvigil": os.environ["TENSORVIGIL_COMMAND"],
        "manual": os.environ["TENSORVIGIL_MANUAL"],
        "python3": sys.executable,
    }
    return subprocess.run(
        [programs[program], *arguments],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )


def test_no_code_hides_from_the_compiler_under_another_language():
    hidden = [
        block.place
        for block in BLOCKS
        if block.language not in ("cpp", "cmake", "console", "sh", "python")
        and re.search(r"#include|\btv::\w+[<({]|\bdebug\.\w+\(.*;", block.text)
    ]
    assert hidden == []


def test_every_context_is_compiled():
    for context in CONTEXTS.glob("*.cpp.in"):
        name = context.name.removesuffix(".cpp.in")
        owner = "tests/docs/CMakeLists.txt" if name == "library" else f"cmake/engines/{name}.cmake"
        assert f"\ntensorvigil_compile_manual({name}" in (ROOT / owner).read_text()


def links_of(page):
    """The line of each link within the project, the file that it names, and its anchor."""
    prose = dict(page.prose)
    for number, line in prose.items():
        for link in re.findall(r"\]\(([^)]+)\)", re.sub(r"`[^`]*`", "", line)):
            if "://" not in link:
                file, _, anchor = link.partition("#")
                yield number, (page.path.parent / file).resolve() if file else page.path, anchor


def test_links_resolve():
    broken = [
        f"{page.path}:{number}: {target.name}#{anchor}"
        for page in PAGES
        for number, target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in read_page(target).anchors)
    ]
    assert not broken, "\n".join(broken)


def test_the_readme_lists_every_page():
    listed = {target for _, target, _ in links_of(PAGES[0])}
    assert [page.path.name for page in PAGES[1:] if page.path not in listed] == []


@pytest.mark.parametrize(
    "block",
    [block for block in BLOCKS if block.language.startswith("json")],
    ids=lambda block: block.section,
)
def test_json_loads(block, tmp_path):
    (tmp_path / "block.json").write_text(block.text)
    np.save(tmp_path / "x.npy", np.ones(4, np.float32))
    if "tensorvigil/mapping/" in block.text:
        result = run(tmp_path, "tensorvigil", "diff", "x.npy", "x.npy", "--map", "block.json")
    elif "tensorvigil/kernel_baseline/" in block.text:
        result = run(tmp_path, "manual", "--baseline", "block.json")
    elif "tensorvigil/dump/" in block.text:
        (tmp_path / "block.json").rename(tmp_path / "index.jsonl")
        entry = json.loads(block.lines[1])
        (tmp_path / "x.npy").rename(tmp_path / entry["file"])
        result = run(tmp_path, "tensorvigil", "diff", ".", ".", "--json")
        assert json.loads(result.stdout)["tensors"][0]["name"] == entry["name"]
    elif "tensorvigil/trace/" in block.text:
        result = run(tmp_path, "tensorvigil", "export", "block.json", "--to", "csv", "-o", "out")
    else:
        result = run(tmp_path, "tensorvigil", "inspect", "x.npy", "--config", "block.json")
    assert result.returncode == 0, result.stdout


def assert_shows(place, shown, printed):
    """A page may break lines anew, and leave text out with a line of three dots."""
    parts = re.split(r"^\s*\.\.\.$", shown, flags=re.MULTILINE)
    pattern = ".*".join(re.escape(" ".join(part.split())) for part in parts)
    assert re.fullmatch(pattern, " ".join(printed.split())), f"{place} should be:\n{printed}"


@pytest.mark.parametrize("name", PAGES_THAT_RUN)
def test_output_is_real(name, tmp_path):
    outputs = [b for b in read_page(ROOT / name).blocks if b.language in ("text", "console")]
    assert outputs
    for block in outputs:
        if block.language == "text":
            result = run(tmp_path, "manual", block.section)
            assert result.returncode == 0, result.stdout
            assert_shows(block.place, block.text, result.stdout)
            continue
        for session in re.split(r"^\$ ", block.text, flags=re.MULTILINE)[1:]:
            command, _, shown = session.partition("\n")
            result = run(tmp_path, *shlex.split(command))
            assert result.returncode in (0, 1), result.stdout  # 1 is for a fault that it found
            assert_shows(block.place, shown, result.stdout)
