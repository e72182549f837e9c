import subprocess
import sys

import pytest

from evrt.cli import run


def test_help_loads_no_heavy_library():
    script = "import sys; from evrt.cli import run; run(['--help']); print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "infer" in done.stdout
    assert not {"numpy", "h5py", "rich", "torch", "cffi"} & set(done.stderr.split())


@pytest.mark.parametrize("line", ["inferr", "infer", "infer a.raw --colour", "infer a.raw --device tpu"])
def test_bad_usage_takes_two_lines(line, capsys):
    assert run(line.split()) == 2
    printed = capsys.readouterr()
    assert (printed.out, len(printed.err.splitlines())) == ("", 2)
    assert "--help" in printed.err


@pytest.mark.parametrize(
    ("error", "status", "words"),
    [
        (KeyboardInterrupt(), 130, "interrupted"),
        (MemoryError(), 3, "memory"),
        (PermissionError(13, "Permission denied", "a.raw"), 2, "a.raw: Permission denied"),
    ],
)
def test_failures_come_out_as_a_line_and_a_status(error, status, words, monkeypatch, capsys):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("evrt.io.read", fail)
    assert run(["profile", "a.raw"]) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
