"""What `evrt adapt` gains by default on a recording that it has not seen. `make check-adapt` runs this."""

import json

import pytest

from evrt.cli import run
from evrt.scores.datasets import score_sequence


@pytest.mark.parametrize(("seen", "unseen"), [("domel_01", "domel_04"), ("domel_04", "domel_01")])
@pytest.mark.parametrize("labels", ["own", "model"])
def test_the_gain_on_the_other_recording(recordings, tmp_path, capsys, labels, seen, unseen):
    source, target = (recordings / "labelled" / f"{name}.npz" for name in (seen, unseen))
    adapter, model = str(tmp_path / "adapter.safetensors"), str(tmp_path / "model")
    options = ["--ignore-labels"] * (labels == "model")
    assert run(["adapt", str(source), "-o", adapter, "--keep", "--json", *options]) == 0
    report = json.loads(capsys.readouterr().out)
    assert run(["export", "ownership", "--lora", adapter, "-o", model]) == 0
    before, after = (score_sequence(target, model=one, device="cpu")["event_iou"] for one in (None, model))

    share = report["trained_weights"] / report["model_weights"]
    held_back, built_in = (report[data]["event_iou"] for data in ("held_back", "built_in"))
    with capsys.disabled():
        print(
            f"\n{seen}, {labels} labels, {share:.1%} of the weights: event IoU on {unseen} {before:.3f} to "
            f"{after:.3f}; held back {held_back['before']:.3f} to {held_back['after']:.3f}; built-in scenes "
            f"{built_in['before']:.3f} to {built_in['after']:.3f}; "
            f"{'written' if report['better'] else 'refused'}"
        )
    assert share < 0.03
    if labels == "own":
        assert report["better"] and after - before >= 0.03
