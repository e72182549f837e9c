import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evrt import bundle
from evrt.cli import run
from evrt.events import pack_events
from evrt.scenes import Scene, simulate
from evrt.scores import event_iou

torch = pytest.importorskip("torch")

from evrt_export import adapt, adapters, lessons, lora, stretches, teacher  # noqa: E402
from evrt_export.checkpoint import load_checkpoint  # noqa: E402
from evrt_export.verdict import Comparison, Score, score  # noqa: E402

SENSOR = 128, 96
SHIPPED = bundle.locate(bundle.DEFAULT_MODEL)


@pytest.fixture(scope="module")
def scene():
    """The first of the simulator's with an object always in view, on which the shipped model does well."""
    scenes = (simulate(seed, SENSOR, 400_000, objects=1) for seed in range(99))
    clear = (one for one in scenes if one.masks.any((1, 2)).all() and 0.1 < np.mean(one.labels > 0) < 0.5)
    return next(one for one in clear if score(SHIPPED, stretches.hold_back([one])[1]).event_iou > 0.7)


@pytest.fixture(autouse=True)
def _quick(monkeypatch, scene, tmp_path):
    monkeypatch.setattr(adapt, "built_in_trials", lambda: [stretches.Trial(scene)])
    monkeypatch.setattr(adapt, "_REPLAY_EVERY", 11)
    monkeypatch.chdir(tmp_path)


def save(name, events, **labels):
    np.savez(name, width=SENSOR[0], height=SENSOR[1], **{key: events[key] for key in "txyp"}, **labels)
    return name


def ticking(times_ms, labels=None):
    zeros = np.zeros(len(times_ms), int)
    return Scene(
        SENSOR,
        pack_events(np.array(times_ms) * 1000, zeros, zeros, zeros),
        zeros if labels is None else np.array(labels),
    )


def test_an_adapter_that_blinds_the_model_is_trained_further_until_it_sees(scene, tmp_path, capsys):
    network = load_checkpoint()[0]
    base, blind = lora.fingerprint(network), lora.create(network, ["decode4", "head"], 2, 4, ["head.bias"])
    blind.replaced["head.bias"][:8] -= 6
    (tmp_path / "blind").write_bytes(adapters.serialise(blind, base, {}))
    scene.save("scene.npz")

    assert (
        run(["adapt", "scene.npz", "--lora", "blind", "-o", "new", "--steps=30", "--rate=0.02", "--json"])
        == 0
    )

    report = json.loads(capsys.readouterr().out)
    scores = report["held_back"]["event_iou"]
    assert report["better"] and not report["model_labelled"] and scores["after"] > scores["before"] + 0.1
    assert adapters.load(tmp_path / "new", network, base).size == blind.size == report["trained_weights"]
    assert run(["export", "ownership", "--lora", "new", "-o", "model"]) == 0
    assert score(tmp_path / "model", stretches.hold_back([scene])[1]).event_iou == scores["after"]


def test_a_worse_model_is_refused_and_the_earlier_adapter_stays(scene, tmp_path, capsys):
    wrong, right = save("wrong.npz", scene.events, label=1 * (scene.labels == 0)), "right.npz"
    scene.save(right)
    (tmp_path / "adapter").write_text("earlier")

    assert run(["adapt", wrong, "--validate", right, "-o", "adapter", "--steps=10", "--rate=0.03"]) == 1

    out, err = capsys.readouterr()
    assert "held back" in out and "no better: its event IoU" in err and "(2." in err
    assert (tmp_path / "adapter").read_text() == "earlier" and len(list(tmp_path.iterdir())) == 3


def test_bad_requests_are_refused_before_any_training(scene, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(adapt, "Trainer", None)
    whole, short = save("whole.npz", scene.events), save("short.npz", ticking([0, 15]).events)
    empty = save("empty.npz", scene.events[:0])
    for cause, arguments in {
        "Name a recording": ["-o", "a"],
        "would overwrite the input": [whole, "-o", whole],
        "is a folder": [whole, "-o", "."],
        "events in 2 windows": [short, "-o", "a"],
        "events in 0 windows": [empty, "-o", "a"],
        "absent.npz": ["absent.npz", "-o", "a"],
        "share a recording": [whole, "--validate", f"../{tmp_path.name}/{whole}", "-o", "a"],
        "keeps its rank": [whole, "--lora", "b", "--rank", "8", "-o", "a"],
        "No adapter": [whole, "--lora", "b", "-o", "a"],
    }.items():
        assert run(["adapt", *arguments]) == 2
        assert cause in capsys.readouterr().err
    assert len(list(tmp_path.iterdir())) == 3


def test_a_recording_without_labels_is_model_labelled_and_says_so(scene, tmp_path):
    plain, labelled = (tmp_path / name for name in (save("plain.npz", scene.events), "scene.npz"))
    scene.save(labelled)
    sources = lessons.list_sources([plain])
    taught = lessons.gather(sources, SHIPPED, print)

    (trial,) = taught.held_back
    assert taught.model_labelled and sources[0].labels == "model-labelled"
    assert event_iou(scene.events["t"], trial.scene.labels, scene.labels) > 0.5
    assert lessons.list_sources([labelled], ignore_labels=True)[0].labels == "model-labelled"
    (still,) = lessons.gather(lessons.list_sources([], [labelled]), SHIPPED, print).held_back
    assert not still.scene.labels.any()


def test_true_labels_alone_are_scored_where_there_are_some(scene, tmp_path, monkeypatch):
    monkeypatch.setattr(lessons, "model_labelled", lambda model, scene: scene)
    (tmp_path / "set").mkdir()
    for name in "ab":
        scene.save(f"set/{name}.npz")
    mixed = lessons.gather(
        lessons.list_sources([tmp_path / save("plain.npz", scene.events), tmp_path / "set"]), SHIPPED, print
    )
    assert len(mixed.training) == 3 and not mixed.model_labelled
    assert [trial.scene.masks is not None for trial in mixed.held_back] == [True]


def test_every_vote_returns_to_its_own_event(scene, monkeypatch):
    """A stand-in that sees the same events as moving, however they are mirrored or played."""
    monkeypatch.setattr(teacher, "segmented", lambda model, view, window_ms: view.events["y"] < 40)
    assert np.array_equal(teacher.model_labelled(SHIPPED, scene).labels, scene.events["y"] < 40)


@given(st.lists(st.tuples(st.integers(0, 9000), st.integers(0, 1)), min_size=1, max_size=600))
def test_each_event_is_either_trained_on_or_scored(rows):
    whole = ticking(*zip(*sorted(rows), strict=True))
    training, trials = stretches.hold_back(stretches.spread([whole], 10**6, 10**9))
    scored = [trial.scene.labels[trial.first :] for trial in trials]
    assert np.array_equal(np.concatenate([*(one.labels for one in training), *scored]), whole.labels)
    assert sum(map(sum, scored)) >= 0.15 * whole.labels.sum() and len(scored[0])


def test_a_long_stream_is_thinned_evenly():
    events = ticking(range(0, 100_000, 5)).events
    kept = stretches.spread(stretches.unlabelled(np.array_split(events, 1000), SENSOR), 2000, 10**9)
    starts = np.array([scene.events["t"][0] for scene in kept])
    assert 1000 <= sum(len(stretches.window_starts(scene)) for scene in kept) <= 2000
    assert starts[0] == 0 and starts[-1] > 80e6 and np.ptp(np.diff(starts)) < 1e5


@pytest.mark.parametrize("seed", range(6))
def test_a_variation_keeps_the_truth_with_its_events(scene, seed):
    def under(one):
        return one.masks[2, one.events["y"], one.events["x"]], one.ownership[
            2, one.events["y"], one.events["x"]
        ]

    part = stretches.cut(scene, 100_000, 200_000)
    other = stretches.varied(part, np.random.default_rng(seed))
    assert np.array_equal(under(other), under(part)) and under(part)[0].any()
    signs = [1 if np.array_equal(other.events[axis], part.events[axis]) else -1 for axis in "xy"]
    np.testing.assert_array_equal(other.velocities, part.velocities * signs)


NAN = math.nan


@pytest.mark.parametrize(
    ("before", "after", "built_in_after", "model_labelled", "objection"),
    [
        ((0.6, NAN), (0.7, NAN), 0.5, False, None),
        ((0.6, NAN), (0.6, NAN), 0.8, False, "did not rise"),
        ((0.6, NAN), (NAN, NAN), 0.8, False, "did not rise"),
        ((0.6, 0.0), (0.7, 0.05), 0.8, False, "finds more objects"),
        ((0.6, NAN), (0.7, NAN), 0.79, True, None),
        ((0.6, NAN), (0.7, NAN), 0.5, True, "built-in scenes"),
        ((NAN, 0.1), (NAN, 0.01), 0.79, False, None),
        ((NAN, 0.1), (NAN, 0.0), 0.0, False, "built-in scenes"),
        ((NAN, 0.0), (NAN, 0.0), 0.8, False, "did not fall"),
        ((NAN, NAN), (NAN, NAN), 0.8, False, "did not fall"),
    ],
)
def test_the_verdict(before, after, built_in_after, model_labelled, objection):
    scores = Score(*before), Score(*after), Score(0.8, NAN), Score(built_in_after, NAN)
    found = Comparison(*scores, model_labelled).objection
    assert found is None if objection is None else objection in found
