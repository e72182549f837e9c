"""The commands that need no input, with the shipped model."""

import json

import h5py

from evrt.cli import run


def test_the_demo_finds_objects_and_writes_its_files(tmp_path, capsys):
    assert run(["demo", "-o", str(tmp_path)]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines() if line[:6].strip().isdigit()]
    with h5py.File(tmp_path / "demo.h5") as result:
        identities = result["objects"]["id"].tolist()
    assert len(rows) >= 2
    assert {int(row[0]): int(row[1]) for row in rows} == {key: identities.count(key) for key in identities}
    assert b"avc1" in (tmp_path / "demo.mp4").read_bytes()


def test_the_stages_of_the_built_in_profile_add_up(capsys):
    assert run(["profile", "--json", "--sensor", "160x120", "--device", "cpu"]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert (figures["sensor"], figures["windows"]) == ([160, 120], 100)
    staged_ms = sum(stage["mean"] for name, stage in figures["stages"].items() if name != "other")
    assert 0 < staged_ms <= figures["latency_ms"]["mean"]
