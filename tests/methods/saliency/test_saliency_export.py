"""The exports of DINO and RAFT against PyTorch, DINO's fine-tuning, and their TensorRT engines."""

import importlib.util
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import evrt
from evrt import bundle, cli
from evrt.device import CpuDevice
from evrt.errors import InputError
from evrt.methods.saliency import flow
from evrt.methods.saliency.frames import Frame
from evrt.methods.saliency.pictures import SurfacePainter
from evrt.results import Span
from reference.dot_scenes import slide
from reference.tensorrt_10_3 import refusals

torch = pytest.importorskip("torch", reason="needs the export extra")
import timm  # noqa: E402
from torchvision.models import optical_flow  # noqa: E402

from evrt_export import finetune  # noqa: E402
from evrt_export.dino import PatchFeatures, load_vit  # noqa: E402

SENSOR = 160, 120
EVENTS, _ = slide(SENSOR, (90, 20), [((60, 60), 18, (-250, 40), 0)], 80_000)
TINY, UPDATES = "test_vit", 3


def run_graph(network, **inputs):
    feed = {name: value.numpy() for name, value in inputs.items()}
    return onnxruntime.InferenceSession(network.graph).run(None, feed)


def export(kind, model, folder, *options):
    torch.save(model.state_dict(), folder / "weights.pth")
    arguments = "export", kind, "--checkpoint", folder / "weights.pth", "-o", folder / kind, *options
    assert cli.run(list(map(str, arguments))) == 0
    return bundle.load(folder / kind, kind)


@pytest.fixture(scope="module")
def raft(tmp_path_factory):
    torch.manual_seed(0)
    model = optical_flow.raft_large().eval()
    return model, export("raft", model, tmp_path_factory.mktemp("raft"), "--iterations", UPDATES)


def test_raft_is_torchvisions(raft):
    model, network = raft
    first, second = 255 * torch.rand(2, 1, 3, 128, 176)
    with torch.no_grad():
        expected = model(first / 127.5 - 1, second / 127.5 - 1, UPDATES)[-1]
    np.testing.assert_allclose(run_graph(network, first=first, second=second)[0], expected, atol=1e-3)
    assert expected.abs().max() > 0.5


def test_dino_is_timms(vit, dino):
    image, found = 255 * torch.rand(1, 3, 224, 224), []
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).view(2, 3, 1, 1)
    with vit.blocks[-1].attn.qkv.register_forward_hook(lambda *call: found.append(call[2])):
        tokens = vit.forward_features((image / 255 - mean) / deviation)
    for ours, theirs in zip(run_graph(dino, image=image), (found[0].chunk(3, 2)[1], tokens), strict=True):
        np.testing.assert_allclose(ours, torch.nn.functional.normalize(theirs[0, 1:]), atol=1e-4)


@pytest.mark.parametrize("gap", [2, -2])
def test_raft_sees_the_surfaces_a_gap_apart(device, raft, monkeypatch, gap):
    spans = tuple(
        Span(t, t + 10_000, EVENTS[EVENTS["t"] // 10_000 == t // 10_000]) for t in range(0, 80_000, 10_000)
    )
    times, paint = [], SurfacePainter(device, SENSOR, 5000)
    monkeypatch.setattr(device, "model", lambda *_: lambda: None)
    pairs = flow.RaftPairs(
        device, raft[1], SENSOR, 128, lambda frame, t: times.append(t) or paint(frame, t), gap * 10_000
    )
    assert [pairs(Frame(spans[k], spans))[1] for k in (0, 3, 7)] == [20_000, gap * 10_000, -20_000]
    assert times == [10_000, 30_000, 40_000, 40_000 + gap * 10_000, 80_000, 60_000]


def test_the_method_runs_on_raft(device, raft, colours):
    options = {"model": colours, "flow": raft[1].folder, "short_side": 128, "window_ms": 40, "device": device}
    windows = list(evrt.segment(EVENTS, SENSOR, method="saliency", **options))
    assert sum(len(window.labels) for window in windows) == len(EVENTS)
    np.testing.assert_allclose(windows[0].ego[:2], (90, 20), atol=12)


def test_tuning_lowers_the_loss_and_leaves_the_keys(vit, colours):
    features, image = PatchFeatures(vit), 255 * torch.rand(1, 3, 64, 64)
    windows = evrt.segment(EVENTS, SENSOR, method="saliency", model=colours, device=CpuDevice(), masks=True)
    samples = finetune.make_samples(features, windows, SENSOR, (256, 192))
    assert len(samples) == 4 and not any((each.positives & each.negatives).any() for each in samples)
    before = features(image)
    losses = list(finetune.tune(features, samples[1:3], 8))
    keys, tokens = features(image)
    assert losses[-1] < losses[0] and torch.equal(keys, before[0]) and not torch.equal(tokens, before[1])
    with pytest.raises(InputError, match="nothing to tune on"):
        next(finetune.tune(features, samples[:1], 1))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("dino --backbone nothing_of_the_kind", "timm has no model"),
        ("dino --backbone test_resnet", "not a plain vision transformer"),
        ("dino --backbone test_vit --checkpoint other.pth", "does not hold a test_vit"),
        ("dino --finetune absent.raw", "absent.raw"),
        ("dino -o other.pth", "is a file"),
        ("raft --checkpoint other.pth", "does not hold torchvision's"),
        ("raft --weights nothing", "no RAFT weights"),
    ],
)
def test_a_bad_export_names_its_cause(arguments, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    torch.save({"weight": torch.zeros(1)}, "other.pth")
    assert cli.run(["export", *arguments.split()]) == 2 and cause in capsys.readouterr().err


def test_a_local_checkpoint_loads_without_its_head(tmp_path):
    model = timm.create_model(TINY)
    torch.save(model.state_dict(), tmp_path / "vit.pth")
    assert torch.equal(load_vit(TINY, tmp_path / "vit.pth").pos_embed, model.pos_embed)


@pytest.mark.skipif(not importlib.util.find_spec("tensorrt_rtx"), reason="needs the rtx extra")
@pytest.mark.parametrize("kind", ["dino", "raft"])
def test_engines_build(request, kind, tmp_path, capsys):
    network = request.getfixturevalue(kind)
    network = network[1] if kind == "raft" else network
    assert refusals(onnx.load_from_string(network.graph)) == []
    capsys.readouterr()
    assert cli.run(["build-engine", str(network.folder), "--sensor", "128x128", "-o", str(tmp_path)]) == 0
    assert Path(capsys.readouterr().out.strip()).stat().st_size > len(network.graph) / 3
