import copy
import json
import os

import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402

from evrt.errors import InputError  # noqa: E402
from evrt_export import adapters, lora  # noqa: E402

IMAGE = torch.randn(2, 3, 12, 10, generator=torch.Generator().manual_seed(0))


def network(seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(
        nn.Conv2d(3, 8, 3, stride=2, padding=1),
        nn.Tanh(),
        nn.Conv2d(8, 8, 3, padding=2, dilation=2, groups=4),
        nn.Conv2d(8, 2, 1),
    )


def learn(model, steps=5):
    optimiser = torch.optim.Adam([p for p in model.parameters() if p.requires_grad], 0.02)
    for _ in range(steps):
        loss = (model(IMAGE) - 1).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return loss.item()


def adapted(path, alpha=None, seed=0):
    model = network(seed)
    lora.attach(model, adapters.load(path, model, lora.fingerprint(model), alpha))
    return model


def assert_same_change(model, expected):
    assert (expected(IMAGE) - network()(IMAGE)).abs().max() > 0.05
    torch.testing.assert_close(model(IMAGE), expected(IMAGE), atol=1e-5, rtol=0)


@pytest.fixture
def trained(tmp_path):
    model = network()
    base = lora.fingerprint(model)
    adapter = lora.create(model, ["0", "2", "3"], rank=2, alpha=4, whole=["3.bias"])
    lora.attach(model, adapter)
    assert model(IMAGE).equal(network()(IMAGE))
    assert adapter.size == sum(p.numel() for p in model.parameters() if p.requires_grad)
    learn(model)
    (tmp_path / "adapter").write_bytes(adapters.serialise(adapter, base, {}))
    return model, tmp_path / "adapter"


def test_an_adapter_has_the_papers_parameter_count():
    assert lora.create(network(), ["0"], rank=4, alpha=8).size == 4 * 3**2 * (3 + 8)


def test_the_file_holds_all_that_was_trained_and_merges_to_a_plain_model(trained):
    model, path = trained
    merged = adapted(path)
    lora.merge(merged)
    plain = network()
    plain.load_state_dict(merged.state_dict())
    assert_same_change(plain, model)


def test_a_saved_adapter_trains_further(trained):
    model, path = trained
    assert learn(adapted(path), steps=20) < learn(model, steps=1) / 2


def test_an_adapter_is_refused_on_other_weights(trained):
    with pytest.raises(InputError, match="other weights"):
        adapted(trained[1], seed=1)


def test_a_newer_adapter_is_refused(trained):
    path = trained[1]
    path.write_bytes(path.read_bytes().replace(b'format_version\\": 1', b'format_version\\": 9'))
    with pytest.raises(InputError, match="newer evrt"):
        adapted(path)


@pytest.fixture
def from_loralib():
    loralib = pytest.importorskip("loralib")
    model = network()
    for index in (0, 2, 3):
        old = model[index]
        layout = {name: getattr(old, name) for name in ("stride", "padding", "dilation", "groups")}
        model[index] = loralib.Conv2d(
            old.in_channels, old.out_channels, old.kernel_size[0], r=2, lora_alpha=6, **layout
        )
        model[index].conv.load_state_dict(old.state_dict())
    loralib.mark_only_lora_as_trainable(model, bias="all")
    learn(model)
    return model


@pytest.mark.parametrize("saved", ["factors", "whole", "whole after eval"])
def test_loralib_states_are_imported_and_never_added_twice(from_loralib, saved, tmp_path):
    import loralib

    from_loralib.train(saved != "whole after eval")
    state = loralib.lora_state_dict(from_loralib, "all") if saved == "factors" else from_loralib.state_dict()
    torch.save(state, tmp_path / "lora.pt")
    assert_same_change(adapted(tmp_path / "lora.pt", alpha=6), from_loralib)
    if saved == "whole after eval":
        assert_same_change(adapted(tmp_path / "lora.pt"), from_loralib)
    else:
        with pytest.raises(InputError, match="--lora-alpha"):
            adapted(tmp_path / "lora.pt")
    if saved != "factors":
        with pytest.raises(InputError, match="other weights"):
            adapted(tmp_path / "lora.pt", alpha=6, seed=1)


def from_peft(folder, safe=True, **options):
    peft = pytest.importorskip("peft")
    config = peft.LoraConfig(**{"r": 2, "lora_alpha": 6, "target_modules": ["0", "3"], **options})
    model = peft.get_peft_model(copy.deepcopy(network()), config)
    learn(model)
    model.save_pretrained(folder, safe_serialization=safe)
    return model


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"safe": False, "bias": "all"},
        {"use_rslora": True, "rank_pattern": {"0": 3}, "alpha_pattern": {"3": 1}},
        {"target_modules": ["0"], "modules_to_save": ["3"]},
    ],
    ids=json.dumps,
)
def test_peft_folders_are_imported(options, tmp_path):
    expected = from_peft(tmp_path, **options)
    assert_same_change(adapted(tmp_path), expected)


def test_dora_is_refused(tmp_path):
    from_peft(tmp_path, use_dora=True)
    with pytest.raises(InputError, match="variant of LoRA"):
        adapted(tmp_path)


def test_a_pickle_is_not_run(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    torch.save({"0.lora_A": MakesAFolder()}, tmp_path / "lora.pt")
    with pytest.raises(InputError, match="runs no pickles"):
        adapted(tmp_path / "lora.pt")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("keep", [0, 5, 200, -10])
def test_a_file_cut_short_is_refused(trained, keep):
    path = trained[1]
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(InputError):
        adapted(path)
