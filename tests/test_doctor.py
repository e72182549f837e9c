import pytest

from evrt import cli, doctor


def report(capsys):
    assert cli.run(["doctor"]) == 0
    return capsys.readouterr().out


def test_a_working_gpu_needs_no_remedy(fake_cuda, capsys):
    text = report(capsys)
    assert "device auto    cuda (Stand-in sm_87, TensorRT 10.3.0)" in text and "EVRT_CUDA" not in text


@pytest.mark.parametrize(
    ("release", "machine", "remedy"),
    [
        (None, "desktop", "pip install '.[rtx]'"),
        ("# R35 (release), REVISION: 5.0", "JetPack 5 or older", "Flash JetPack 6.1"),
        ("# R36 (release), REVISION: 4.3", "JetPack 6", "--system-site-packages"),
        ("# R38 (release), REVISION: 2.0", "JetPack 7", "--system-site-packages"),
    ],
)
def test_the_remedy_suits_the_machine(fake_cuda, capsys, tmp_path, monkeypatch, release, machine, remedy):
    monkeypatch.setattr(doctor, "TEGRA_RELEASE", tmp_path / "release")
    if release:
        doctor.TEGRA_RELEASE.write_text(release)
    fake_cuda.driver.card_count = 0
    text = report(capsys)
    assert "device auto    cpu" in text and "because        No GPU is usable" in text
    assert remedy in text.split(f"For the GPU ({machine})")[1]
    assert ("(desktop)" in text) == (release is None)
