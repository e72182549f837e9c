import json

import numpy as np
import pytest

from event_samples import random_events
from evrt import cli

EVENTS = random_events()


@pytest.fixture
def path(tmp_path):
    np.save(tmp_path / "a.npy", EVENTS)
    return str(tmp_path / "a.npy")


def test_json_describes_the_chosen_range(path, capsys):
    assert cli.run(["info", path, "--json", "--start", "10ms", "--end", "0.02", "--sensor", "640x480"]) == 0
    summary = json.loads(capsys.readouterr().out)
    inside = EVENTS[(EVENTS["t"] >= 10_000) & (EVENTS["t"] < 20_000)]
    assert summary["sensor"] == [640, 480]
    assert [summary[key] for key in ("events", "on", "first_t", "last_t")] == [
        len(inside),
        inside["p"].sum(),
        *inside["t"][[0, -1]],
    ]


def test_one_bad_file_does_not_stop_the_rest(path, capsys):
    assert cli.run(["info", path, "missing.raw", path]) == 2
    out, err = capsys.readouterr()
    assert out.count("3,000") == out.count("346x260, inferred") == 2
    assert err == "evrt: missing.raw: No such file or directory.\n"
