import importlib.util
import json
import os
import shutil

import h5py
import numpy as np
import onnx
import onnxruntime
import pytest

from evrt import bundle
from evrt.cli import run
from evrt.scenes import simulate
from reference.tensorrt_10_3 import refusals

torch = pytest.importorskip("torch")

from evrt_export import adapters, lora  # noqa: E402
from evrt_export.checkpoint import checkpoint_bytes, load_checkpoint  # noqa: E402
from evrt_export.model import VARIANTS, create_network  # noqa: E402
from evrt_export.samples import make_clip  # noqa: E402


@pytest.fixture(scope="module")
def scene():
    return simulate(3, (150, 100), 400_000)


def export(*arguments):
    return run(["export", "ownership", *map(str, arguments)])


def largest_difference(network, folder, features):
    """Between PyTorch and the bundle, each on its own state, over every window's output and state."""
    loaded = bundle.load(folder)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(loaded.graph, options)
    ours = network.initial_state(features[:1])
    theirs = [part.numpy() for part in ours]
    differences = []
    for window in features[:, None]:
        with torch.no_grad():
            _, *ours = expected = network(window, *ours)
        feed = dict(zip(loaded.manifest["inputs"], [window.numpy(), *theirs], strict=True))
        _, *theirs = found = session.run(loaded.manifest["outputs"], feed)
        differences += [np.abs(a - b.numpy()).max() for a, b in zip(found, expected, strict=True)]
    return np.max(differences)


def test_the_shipped_graph_agrees_with_pytorch_over_200_windows(scene):
    network = load_checkpoint()[0]
    features = make_clip(scene, network.variant.encoding).features.float().repeat(6, 1, 1, 1)[:200]

    assert len(features) == 200
    assert largest_difference(network, bundle.DEFAULT_MODEL, features) < 1e-4


def test_a_merged_export_agrees_with_the_unmerged_adapter_over_200_windows(scene, tmp_path):
    torch.manual_seed(0)
    network = load_checkpoint()[0]
    adapter = lora.create(network, network.adapted, 4, 8, ["head.bias"])
    for update in adapter.updates.values():
        update.b.data.normal_(std=0.02)
    adapter.replaced["head.bias"] += 0.3
    (tmp_path / "a.safetensors").write_bytes(adapters.serialise(adapter, lora.fingerprint(network), {}))
    lora.attach(network, adapter)
    features = make_clip(scene, network.variant.encoding).features.float().repeat(6, 1, 1, 1)[:200]

    assert export("--lora", tmp_path / "a.safetensors", "-o", tmp_path / "merged") == 0

    assert largest_difference(network, tmp_path / "merged", features) < 1e-4
    assert largest_difference(network, bundle.DEFAULT_MODEL, features[:5]) > 0.1
    assert bundle.load(tmp_path / "merged").manifest["training"]["adapters"][0]["parameters"] == adapter.size
    assert str(tmp_path) not in (tmp_path / "merged" / bundle.MANIFEST).read_text()


@pytest.mark.parametrize(
    "variant", VARIANTS if os.environ.get("EVRT_ALL_VARIANTS") else ["small-single-frame"]
)
def test_a_variant_exports_runs_and_builds(variant, tmp_path):
    torch.manual_seed(0)
    network = create_network(variant).eval()
    (tmp_path / "run.safetensors").write_bytes(checkpoint_bytes(network, {}))
    scene = simulate(3, (150, 100), 80_000)
    scene.save(tmp_path / "scene.npz")
    model, result = tmp_path / "model", tmp_path / "result.h5"

    assert export("--checkpoint", tmp_path / "run.safetensors", "-o", model) == 0
    assert run(["infer", str(tmp_path / "scene.npz"), "--model", str(model), "-o", str(result)]) == 0

    assert not refusals(onnx.load(model / bundle.GRAPH))
    features = make_clip(scene, network.variant.encoding).features[:5].float()
    assert largest_difference(network, model, features) < 1e-3
    with h5py.File(result) as file:
        assert len(file["events/label"]) == len(scene.events)
    if importlib.util.find_spec("tensorrt_rtx"):
        for precision in ("fp32", "fp16", "int8") if variant == "paper" else ("fp16",):
            calibration = ["--calibrate", str(tmp_path / "scene.npz")] * (precision == "int8")
            options = "--sensor", "150x100", "--precision", precision, "-o", str(tmp_path), *calibration
            assert run(["build-engine", str(model), *options]) == 0
            assert len(list(tmp_path.glob(f"*-{precision}-*.engine"))) == 1


def test_an_export_replaces_nothing_but_an_earlier_export(tmp_path, capsys):
    base = shutil.copytree(bundle.locate(bundle.DEFAULT_MODEL), tmp_path / "base")
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "manifest.json").write_text(json.dumps({"name": "a web site"}))
    before = {path: path.read_bytes() for path in tmp_path.glob("*/*")}

    for arguments, cause in [
        (("--checkpoint", base, "--lora", "any", "-o", base), "the weights that the adapter needs"),
        (("--checkpoint", base / bundle.WEIGHTS, "--lora", "any", "-o", base), "that the adapter needs"),
        (("-o", tmp_path / "site"), "not part of a bundle"),
        (("-o", base / bundle.GRAPH), "is a file"),
        (("--checkpoint", tmp_path / "none", "-o", base), "no checkpoint"),
        (("--checkpoint", base / bundle.GRAPH, "-o", base), "not a whole evrt checkpoint"),
        (("--lora", tmp_path / "none", "-o", base), "No adapter"),
    ]:
        assert export(*arguments) == 2
        assert cause in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.glob("*/*")} == before
