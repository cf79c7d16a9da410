import shlex
from pathlib import Path

import pytest
from support import MATRIX, fake_environment, machine, messages

from vmatrix import api
from vmatrix.model import Installed
from vmatrix.resolve.check import check

OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"


@pytest.mark.parametrize(
    ("build", "target", "verdict"),
    [
        pytest.param("2.6.0+cu126", machine("T4", driver="525.60.13"), "works", id="floor-is-inclusive"),
        pytest.param("2.6.0+cu126", machine("T4", driver="525.60.11"), "fails", id="just-below-the-floor"),
        pytest.param("2.6.0+cu126", machine("T4", driver="525.105.17"), "works", id="compared-as-numbers"),
        pytest.param("2.6.0+cu126", machine("T4", driver="525"), "works", id="a-series-stands-for-its-best"),
        pytest.param("2.6.0+cu118", machine("T4", driver="451.48", wsl=True), "fails", id="wsl-has-windows-floors"),
        pytest.param("2.6.0", machine("T4"), "works", id="untagged-is-pypi"),
        pytest.param("2.6.0", machine("T4", os="windows"), "fails", id="pypi-is-cpu-on-windows"),
        pytest.param("2.6.0", machine("T4", python="3.14"), "fails", id="no-wheel-for-python"),
        pytest.param("2.15.0+cpu", machine("M1"), "works", id="mps-is-the-macs-cpu-build"),
        pytest.param("2.6.0+rocm6.1", machine("7900XTX", os="windows"), "fails", id="no-such-rocm-on-windows"),
        pytest.param("2.6.0+cu126", machine("7900XTX", os="windows"), "fails", id="wrong-vendor"),
        pytest.param("2.6.0", machine("Iris Xe"), "works", id="display-graphics-are-no-gpu"),
        pytest.param("2.0.1", machine("M1", os_version="13.4"), "fails", id="no-stft-on-the-gpu"),
        pytest.param("2.5.1+rocm6.2", machine("7900XTX"), "works", id="unverified-range-only-warns"),
        pytest.param("2.9.1+cu126", machine("GTX 970", os="windows"), "unknown", id="unverified-kernel-list"),
        pytest.param("2.6.0+cu121", machine("T4"), "fails", id="never-published"),
        pytest.param("2.16.0+cpu", machine("none"), "unknown", id="unverified-build"),
        pytest.param("2.10.0.dev20251008", machine("T4"), "unknown", id="nightly"),
        pytest.param("2.9.1+rocm7.2.3", machine("7900XTX"), "unknown", id="vendor-build"),
        pytest.param("1.12.1", machine("none", os_version="Debian 13"), "fails", id="glibc-too-new"),
    ],
)
def test_verdict(build, target, verdict):
    assert check(MATRIX, target, build).verdict == verdict


@pytest.mark.parametrize(
    ("gpu", "build", "value", "verdict"),
    [
        ("6700XT", "2.0.1+rocm5.4.2", None, "fails"),
        ("6700XT", "2.0.1+rocm5.4.2", "10.3.0", "works"),
        ("6700XT", "2.8.0+rocm6.3", "11.0.0", "fails"),
        ("6700XT", "2.15.0+rocm7.14", "10.3.0", "unknown"),
        ("7900XTX", "2.8.0+rocm6.3", "10.3.0", "fails"),
        ("7900XTX", "2.8.0+rocm6.3", "11.0.0", "works"),
    ],
)
def test_the_override(gpu, build, value, verdict):
    assert check(MATRIX, machine(gpu), build, {OVERRIDE: value} if value else {}).verdict == verdict


@pytest.mark.parametrize(
    ("installed", "problem"),
    [
        (Installed(torch="2.2.2+cu121", variant="cu121", torchaudio="2.2.2+cu121", numpy="1.26.4"), None),
        (Installed(torch="2.2.2+cu121", variant="cu121", numpy="2.4.6"), "numpy 2"),
        (Installed(torch="2.2.2+cu121", variant="cu121", torchaudio="2.11.0+cu130"), "does not pair"),
        (Installed(torch="2.9.1+cu126", variant="cu126", torchaudio="2.9.1+cu128"), "built for cu128"),
        (Installed(torch="2.14.1+cu130", variant="cu130", torchaudio="2.11.1+cu132", torchcodec="0.17.0"), None),
        (Installed(torch="2.8.0", variant="cu128", others={"torchvision": "0.23.0"}), None),
        (Installed(torch="2.8.0", variant="cu128", others={"torchvision": "0.20.1"}), "takes 0.23.0"),
        (Installed(torch="2.2.2", variant="cpu"), "CPU-only"),
        (Installed(torch="2.8.0+rocm6.4", variant="rocm6.4"), "cannot use"),
    ],
)
def test_an_installed_environment(installed, problem):
    found = check(MATRIX, machine("3090"), installed)
    assert found.verdict == ("fails" if problem else "works")
    assert (problem or "") in messages(found, "blocks")


@pytest.mark.parametrize(("torchcodec", "warned"), [("0.7.0", False), ("0.10.0", True), (None, False)])
def test_a_torchcodec_that_torchaudio_does_without_is_compared_too(torchcodec, warned):
    installed = Installed(torch="2.8.0", variant="cu128", torchaudio="2.8.0", torchcodec=torchcodec)
    found = check(MATRIX, machine("3090"), installed)
    assert ("takes 0.7.0" in messages(found, "warning")) == warned


def test_a_conda_build_is_not_vouched_for():
    assert check(MATRIX, machine("3090"), Installed(torch="2.2.2", variant="cu121", conda=True)).verdict == "unknown"


def test_an_installed_build_that_was_never_published_may_be_the_users_own():
    own = Installed(torch="2.6.0+cu121", variant="cu121")
    assert check(MATRIX, machine("T4"), own).verdict == "unknown"


def test_the_torchvision_of_a_real_environment_is_looked_at(cli, tmp_path):
    folder = fake_environment(tmp_path / "env", torch="2.8.0+cpu", torchvision="0.20.1")
    answer = cli("check", "--gpu", "none", "--python", folder)
    assert answer.code == 1
    assert "torchvision 0.20.1 does not pair" in answer.out


@pytest.mark.parametrize("visible", ["0", "1"])
def test_the_api_and_the_command_give_one_answer(cli, visible):
    subject = api.detect(os="linux", gpus=["GTX 1080", "RTX 5090"])
    called = api.check("2.8.0+cu126", subject, env={"CUDA_VISIBLE_DEVICES": visible})
    flags = ["--os", "linux", "--gpu", "GTX 1080", "--gpu", "RTX 5090", "--explain", "--json"]
    printed = cli("check", "2.8.0+cu126", "--env", f"CUDA_VISIBLE_DEVICES={visible}", *flags).json
    assert called.verdict == printed["verdict"] == {"0": "works", "1": "fails"}[visible]
    assert [each.message for each in called.reasons] == [r["message"] for r in printed["reasons"]]


@pytest.mark.parametrize(
    ("args", "step"),
    [
        (["1.6.0", "--gpu", "4090"], "vmatrix resolve --gpu 4090"),
        (["2.8.0", "--gpu", "4090"], "vmatrix resolve --torch 2.8.0+cu128 --gpu 4090"),
        (["2.8.0", "--gpu", "4090", "--project", "."], "vmatrix resolve --torch 2.8.0+cu128"),
        (["9.0.0", "--gpu", "4090"], "vmatrix resolve --gpu 4090"),
    ],
)
def test_the_next_step_works_when_pasted(cli, args, step):
    Path("requirements.txt").write_text("torch\n")
    last = cli("check", *args).out.splitlines()[-1].removeprefix("Next: ")
    assert last.startswith(step)
    assert cli(*shlex.split(last)[1:]).code == 0
