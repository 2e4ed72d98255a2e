"""What holds for every format."""

import os
import subprocess

import pytest
from export_cases import finding, op
from traces import end_step, loss, tensor, write

FILE_FORMATS = ["perfetto", "csv", "dot"]
FORMATS = ["tensorboard", *FILE_FORMATS]
LINES = [
    tensor(0, "fc", [1, 2]),
    op(0, "fc", 900, 400),
    loss(0, 1.5),
    finding(0, "fc"),
    end_step(0),
]


def files_under(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("to", FORMATS)
def test_says_what_it_wrote(tensorvigil, tmp_path, to):
    out = tmp_path / "new/folder/out"
    done = tensorvigil("export", write(tmp_path / "run.jsonl", LINES), "--to", to, "-o", out)
    assert done.stdout == f"Wrote {out}\n"
    assert len(files_under(tmp_path / "new")) == 1


@pytest.mark.parametrize("to", FILE_FORMATS)
def test_standard_output_has_the_file_and_nothing_else(tensorvigil, tmp_path, to):
    trace = write(tmp_path / "run.jsonl", LINES)
    tensorvigil("export", trace, "--to", to, "-o", tmp_path / "out")
    piped = tensorvigil("export", trace, "--to", to, "-o", "-")
    assert piped.stdout == (tmp_path / "out").read_text("utf-8")


@pytest.mark.parametrize("to", FORMATS)
def test_a_bad_trace_spoils_no_earlier_export(tensorvigil, tmp_path, to):
    trace = write(tmp_path / "run.jsonl", LINES)
    tensorvigil("export", trace, "--to", to, "-o", tmp_path / "out")
    write(trace, [*LINES, loss(1, ["no number"]), end_step(1)])
    before = files_under(tmp_path)
    done = tensorvigil("export", trace, "--to", to, "-o", tmp_path / "out", status=2)
    assert "run.jsonl" in done.stderr
    assert files_under(tmp_path) == before


def test_keeps_a_link_and_permissions(tensorvigil, tmp_path):
    trace = write(tmp_path / "run.jsonl", LINES)
    link, target = tmp_path / "link", tmp_path / "target"
    link.symlink_to("target")
    tensorvigil("export", trace, "--to", "dot", "-o", link)
    target.chmod(0o600)
    tensorvigil("export", trace, "--to", "perfetto", "-o", link)
    assert link.is_symlink()
    assert target.read_text("utf-8").startswith("{")
    assert target.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("to", FORMATS)
def test_never_replaces_the_trace(tensorvigil, tmp_path, to):
    trace = write(tmp_path / "run.jsonl", LINES)
    before = files_under(tmp_path)
    assert "run.jsonl" in tensorvigil("export", trace, "--to", to, "-o", trace, status=2).stderr
    assert files_under(tmp_path) == before


@pytest.mark.parametrize("to", FORMATS)
def test_warns_of_a_line_that_was_cut_off(tensorvigil, tmp_path, to):
    trace = write(tmp_path / "run.jsonl", LINES)
    trace.write_bytes(trace.read_bytes()[:-12])
    assert "warning" in tensorvigil("export", trace, "--to", to, "-o", tmp_path / "out").stderr


@pytest.mark.parametrize("to", FORMATS)
def test_refuses_an_empty_name(tensorvigil, tmp_path, to):
    trace = write(tmp_path / "run.jsonl", LINES)
    done = tensorvigil("export", trace, "--to", to, "-o", "", status=2, cwd=tmp_path)
    assert "-o is empty" in done.stderr


def test_a_name_cannot_drive_a_terminal(command, tmp_path):
    trace = write(tmp_path / "run.jsonl", [tensor(0, "\x1b[2J", [1])])
    screen, terminal = os.openpty()
    with os.fdopen(screen, "rb", buffering=0) as reader, os.fdopen(terminal, "wb") as writer:
        subprocess.run(
            [command, "export", trace, "--to", "csv", "-o", "-"], stdout=writer, check=True
        )
        written = b""
        while written.count(b"\n") < 2:
            written += reader.read(4096)
    assert b"\\x1b[2J" in written
    assert b"\x1b" not in written


@pytest.mark.parametrize("to", FORMATS)
def test_bytes_that_are_not_utf8_are_written_out(tensorvigil, tmp_path, to):
    trace = write(tmp_path / "run.jsonl", [op(0, "a?z", 900, 400)])
    trace.write_bytes(trace.read_bytes().replace(b"a?z", b"a\xff\xe9z"))
    tensorvigil("export", trace, "--to", to, "-o", tmp_path / "new/out")
    [written] = files_under(tmp_path / "new").values()
    assert (rb"a\\xff\\xe9z" if to in ("perfetto", "dot") else rb"a\xff\xe9z") in written
    assert b"a\xff" not in written
