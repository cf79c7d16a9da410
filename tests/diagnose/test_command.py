"""`vmatrix diagnose` as it is used: context, commands, a team's signatures and bad input."""

import gzip
import json
import random
import re
import subprocess
from pathlib import Path

import pytest
from msgspec.structs import replace
from support import MATRIX, command, machine, posix_only

from vmatrix import api
from vmatrix.detect.cards import Card
from vmatrix.detect.visibility import visible
from vmatrix.diagnose import Diagnoser, diagnose
from vmatrix.diagnose.rules import load_rules
from vmatrix.evidence.report import Check
from vmatrix.model import Installed, Machine
from vmatrix.workflows.advice import with_fixes

KERNEL = "RuntimeError: CUDA error: no kernel image is available for execution on the device"
CUFFT = "RuntimeError: cuFFT error: CUFFT_INTERNAL_ERROR"
SHAPES = "RuntimeError: The size of tensor a (513) must match the size of tensor b (1025) at dimension 2"
SIGNATURE = 'format = 1\n[[signature]]\nid = "{}"\nkind = "project"\nevidence = "reported"\nsource = "ours"\n{}\n'
WORDS = 'problem = "The share is gone."\nfix = "Mount it."\n'


BUNDLED = Diagnoser(MATRIX)


@pytest.fixture
def run(cli, monkeypatch):
    def loaded_once(matrix):
        return BUNDLED if matrix.folders == MATRIX.folders else Diagnoser(matrix)

    monkeypatch.setattr("vmatrix.workflows.diagnose.Diagnoser", loaded_once)

    def diagnose(log, *flags):
        Path("train.log").write_text(log, encoding="utf-8")
        return cli("diagnose", "train.log", "--offline", *flags)

    return diagnose


@pytest.fixture
def first(run):
    return lambda log, *flags: run(log, *flags, "--json").json["findings"][0]


def overlay(text):
    Path("team/signatures").mkdir(parents=True)
    Path("team/signatures/ours.toml").write_text(text)
    return "--matrix", "team"


@pytest.mark.slow
def test_a_pipe():
    done = subprocess.run(command("diagnose", "-", "--json"), input=f"\n{SHAPES}".encode("utf-16"), capture_output=True)
    (finding,) = json.loads(done.stdout)["findings"]
    assert (done.returncode, finding["kind"], finding["line"], finding["line_number"]) == (0, "project", SHAPES, 2)
    assert finding["fix"].startswith("Changing torch will not help.")
    assert finding["source"]
    assert finding["commands"] == []


@pytest.mark.parametrize(
    ("log", "flags", "verdict"),
    [
        (KERNEL, ["--gpu", "GTX 1080 Ti", "--build", "2.8.0+cu128"], "too old"),
        (KERNEL, ["--gpu", "RTX 5090", "--build", "2.5.1+cu121"], "too new"),
        (f"torch 2.5.1+cu121 on NVIDIA GeForce RTX 5090\n{KERNEL}", [], "too new"),
        (
            "UserWarning:\nTesla K40c with CUDA capability sm_35 is not compatible with the current PyTorch "
            f"installation.\nThe current PyTorch install supports CUDA capabilities sm_37 sm_50 sm_75.\n{KERNEL}",
            [],
            "too old",
        ),
    ],
)
def test_context_says_too_new_or_too_old(first, log, flags, verdict):
    finding = first(log, *flags)
    assert verdict in finding["problem"]
    assert finding["undecided"] is None


def test_without_context_it_says_what_would_decide(first):
    finding = first(KERNEL)
    assert "--gpu" in finding["undecided"]
    assert finding["commands"] == ["vmatrix resolve"]


def test_a_gpu_alone_gets_commands_and_the_assumption(run):
    out = run(KERNEL, "--gpu", "RX 6700 XT").out
    assert "assuming Linux" in out
    assert "export HSA_OVERRIDE_GFX_VERSION=10.3.0" in out


def test_a_known_machine_gets_the_resolvers_commands(cli, first, run):
    flags = ["--os", "windows", "--gpu", "GTX 1080 Ti", "--python", "3.11"]
    commands = cli("resolve", *flags, "--json").json["commands"]
    assert first(KERNEL, *flags)["commands"] == commands
    assert run(KERNEL, *flags).out.rstrip().endswith(commands[-1])


@pytest.mark.parametrize(
    ("log", "flags", "cause", "sure"),
    [
        (CUFFT, [], "cufft-rtx40", False),
        (CUFFT, ["--gpu", "4090", "--build", "1.13.1+cu117"], "cufft-rtx40", True),
        (CUFFT, ["--gpu", "3090"], "gpu-out-of-memory", False),
        (CUFFT, ["--gpu", "4090", "--build", "2.0.1+cu118"], "gpu-out-of-memory", False),
        (f'File "/env/lib/python3.12/site-packages/torch/functional.py"\n{CUFFT}', [], "gpu-out-of-memory", False),
        (f"ZLUDA device found\n{CUFFT}", [], "zluda-no-fft", True),
    ],
)
def test_one_line_with_several_causes(first, log, flags, cause, sure):
    finding = first(log, *flags)
    assert (finding["cause"], finding["undecided"] is None) == (cause, sure)


@pytest.mark.parametrize(
    ("pin", "offered", "cause"),
    [
        ("2.0.1+cu118", "1.13.1, 2.0.1, 2.1.0", "torch-pin-not-on-index"),
        ("2.0.1+cu118", "2.2.0, 2.2.1", "no-wheel-for-python"),
        ("2.0.1+cu118", "2.2.0+cu118, 2.2.1+cu118", "no-wheel-for-python"),
        ("2.0.1+cu118", "none", "no-wheel-for-python"),
        ("2.0.1", "2.2.0, 2.2.1", "no-wheel-for-python"),
    ],
)
def test_the_offered_versions_tell_index_from_python(run, pin, offered, cause):
    log = (
        f"ERROR: Could not find a version that satisfies the requirement torch=={pin} (from versions: {offered})\n"
        f"ERROR: No matching distribution found for torch=={pin}\n"
    )
    assert [finding["cause"] for finding in run(log, "--json").json["findings"]] == [cause]


def test_an_old_driver_is_never_assumed_sufficient(first):
    log = "RuntimeError: The NVIDIA driver on your system is too old (found version 11040)."
    flags = ["--os", "linux", "--gpu", "3090"]
    assert first(log, *flags)["commands"] == ["vmatrix resolve"]
    assert "+cu11" in first(log, *flags, "--driver", "470.82")["commands"][-1]


@pytest.mark.parametrize("data", [b"", b"KeyError: 'a'\x1b[2J\x07", random.Random(0).randbytes(400_000)], ids=len)
def test_unknown(cli, data):
    Path("train.log").write_bytes(data)
    answer = cli("diagnose", "train.log")
    assert (answer.code, answer.out.split(":")[0]) == (5, "unknown")
    assert not {"\x1b", "\x07"} & set(answer.out)
    assert cli("diagnose", "train.log", "--json").json["findings"] == []


@pytest.mark.parametrize(
    "args", [["missing.log"], ["."], ["-", "--from", "-"], ["-", "--here", "--gpu", "4090"], ["-", "--build", "new"]]
)
def test_bad_input(cli, args):
    answer = cli("diagnose", *args, "--json")
    assert (answer.code, bool(answer.json["error"]["hint"])) == (2, True)


def test_a_team_adds_a_signature(first):
    flags = overlay(SIGNATURE.format("share-gone", WORDS + 'match = ["{Stale|Bad} file handle*datasets"]'))
    assert first("OSError: Stale file handle: '/mnt/datasets/a.wav'", *flags)["cause"] == "share-gone"


def test_a_team_replaces_a_signature(first):
    flags = overlay(SIGNATURE.format("feature-shape-mismatch", WORDS + 'match = ["must match the size"]'))
    assert first(SHAPES, *flags)["fix"].endswith("Mount it.")


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        (WORDS + 'matches = ["Stale file"]', "unknown field"),
        (WORDS, "matches nothing"),
        (WORDS + 'match = ["a*b"]', "in a row"),
        (WORDS + 'match = ["Stale file"]\nline = "("', "regular expression"),
        ('match = ["Stale file"]', "needs problem and fix"),
        ('traps = ["none-such"]', "does not exist"),
    ],
)
def test_a_bad_signature_is_refused(run, keys, complaint):
    answer = run(SHAPES, *overlay(SIGNATURE.format("share-gone", keys)))
    assert answer.code == 2
    assert complaint in answer.err


@pytest.mark.parametrize(("keys", "complaint"), [("", "needs says or within"), ('says = ["("]', "regular expression")])
def test_a_bad_topic_is_refused(run, keys, complaint):
    answer = run(SHAPES, *overlay(SIGNATURE.format("share-gone", WORDS + keys).replace("[[signature]]", "[[topic]]")))
    assert answer.code == 2
    assert complaint in answer.err


def test_the_bundled_signatures_agree():
    rules = load_rules(MATRIX).rules
    kinds = {rule.cause: rule.signature.kind for rule in rules}
    assert [rule.signature.id for rule in rules if kinds[rule.cause] != rule.signature.kind] == []
    assert {cause for rule in rules for cause in rule.signature.explains} <= set(kinds)


def test_a_failed_check_gets_the_cause_in_its_log(tmp_path):
    (tmp_path / "import.log").write_text("x.py:1: UserWarning: Failed to initialize NumPy: No module named 'numpy'\n")
    checks = [
        Check(
            id="import", status="fail", device="cpu", detail="RuntimeError: Numpy is not available", log="import.log"
        ),
        Check(id="train", status="fail", device="cpu", detail="the loss did not fall", log="import.log"),
        Check(
            id="amp",
            status="crash",
            device="cpu",
            detail="it ended",
            stack="OSError: No space left on device",
            log="gone.log",
        ),
        Check(id="ddp", status="pass", device="cpu", detail="CUDA out of memory"),
    ]
    advised = with_fixes(MATRIX, machine("none"), Installed(torch="2.8.0"), checks, tmp_path)
    assert [check.cause for check in advised] == ["numpy-missing", None, "disk-full", None]
    assert "Install numpy" in advised[0].fix


def test_a_fault_of_the_processor_is_named_for_a_cpu_check_beside_a_gpu(tmp_path):
    checks = [Check(id="amp", status="fail", device=device, detail="a gradient is off") for device in ("cpu", "cuda")]
    server = replace(machine("H100"), amx=True)
    on_cpu, on_gpu = with_fixes(MATRIX, server, Installed(torch="2.8.0+cu128"), checks, tmp_path)
    assert "ONEDNN_MAX_CPU_ISA" in on_cpu.fix
    assert on_gpu.fix is None


def test_a_missing_torchcodec_does_not_replace_a_torch_of_unknown_release():
    log = "ImportError: TorchCodec is required for load_with_torchcodec."
    (unknown,) = diagnose(MATRIX, log, machine("4090"))
    (known,) = diagnose(MATRIX, log, machine("4090"), Installed(torch="2.9.1+cu128"))
    assert (unknown.commands, unknown.remedy.torch) == (("vmatrix diagnose train.log --here",), None)
    assert "torch==2.9.1" in " ".join(known.commands)
    assert "torchcodec==0.9.1" in " ".join(known.commands)


@pytest.mark.parametrize(
    ("torch", "install", "other_torch"), [("2.8.0", ("torchcodec>=0.6.0,<=0.7.0",), None), ("2.1.2", (), ">=2.9")]
)
def test_torchcodec_is_installed_where_torchaudio_would_not_bring_it(torch, install, other_torch):
    log = "ImportError: To support decoding audio data, please install 'torchcodec'."
    (finding,) = diagnose(MATRIX, log, machine("4090"), Installed(torch=torch))
    assert (finding.remedy.install, finding.remedy.torch) == (install, other_torch)
    assert re.search("torchcodec[=>]=", " ".join(finding.commands))


def test_no_package_is_ruled_out_where_the_real_error_is_not_in_the_traceback():
    log = (
        'Traceback (most recent call last):\n  File "/w/ui.py", line 9, in train\n    assert saved, message\n'
        "AssertionError: Failed to train the model\n"
    )
    finding = diagnose(MATRIX, log)[0]
    assert (finding.cause, "will" in finding.fix) == ("error-elsewhere", False)


@pytest.mark.parametrize(
    ("log", "flags", "said", "commands"),
    [
        ("AssertionError: Torch not compiled with CUDA enabled", ["--gpu", "M1"], "device to mps", []),
        ("no kernel image is available for execution", ["--gpu", "3060", "--build", "2.8.0+cu128"], "extension", []),
        (
            "no kernel image is available for execution",
            ["--gpu", "5090", "--os", "linux", "--build", "2.1.0+cu121", "--python", "3.8"],
            "Install a build",
            ["vmatrix resolve --os linux --gpu sm_120 --python 3.8"],
        ),
    ],
)
def test_no_install_is_prescribed_that_cannot_help(cli, tmp_path, log, flags, said, commands):
    (tmp_path / "train.log").write_text(log)
    (finding,) = cli("diagnose", "train.log", *flags, "--json").json["findings"]
    assert (said in finding["fix"], finding["commands"]) == (True, commands)


def test_a_gzipped_log_gives_the_same_answer(cli, run):
    Path("train.log.gz").write_bytes(gzip.compress(SHAPES.encode()))
    assert cli("diagnose", "train.log.gz", "--json").json == run(SHAPES, "--json").json
    with Path("train.log.gz").open("rb") as log:
        assert api.diagnose(log)[0].cause == "feature-shape-mismatch"


def test_a_gzipped_log_that_is_cut_short_is_named(cli):
    Path("train.log.gz").write_bytes(gzip.compress(SHAPES.encode())[:-12])
    answer = cli("diagnose", "train.log.gz")
    assert (answer.code, "cannot unpack" in answer.err) == (2, True)


@posix_only
@pytest.mark.slow
def test_a_closed_standard_input():
    done = subprocess.run(["sh", "-c", '"$@" <&-', "sh", *command("diagnose", "-")], capture_output=True, text=True)
    assert (done.returncode, "closed" in done.stderr, "Traceback" in done.stderr) == (2, True, False)


TOKEN = "hf_" + "aB3" * 11


@pytest.mark.parametrize(
    "log",
    [
        f"OSError: [Errno 28] No space left on device: https://jo:s3cretpw@index.example/a {TOKEN}",
        f"{'x ' * 138}RuntimeError: odd {'y' * 270} {TOKEN} https://jo:s3cretpw@index.example/a",
        f'Traceback (most recent call last):\n  File "a.py", line 1, in f\n    login("{TOKEN}")\n'
        f"FileNotFoundError: [Errno 2] No such file or directory: 'https://jo:s3cretpw@index.example/{'a' * 9}.pt'",
        f'  File "a.py", line 1, in f\n    {"z" * 285}("{TOKEN}")\nKeyError: "{"k" * 48} {TOKEN}"',
    ],
    ids=["signature", "unknown-and-cut", "frame", "cut-in-the-secret"],
)
def test_no_secret_is_shown(run, log):
    for shown in (run(log).out, run(log, "--json").out, repr(api.diagnose(log, offline=True))):
        assert "s3cretpw" not in shown
        assert TOKEN[:7] not in shown


def test_unknown_gives_the_first_exception_the_users_frame_and_a_summary(run):
    log = (
        'Traceback (most recent call last):\n  File "/home/jane/voice/train.py", line 7, in sing\n    choir.go()\n'
        '  File "/home/jane/env/site-packages/choir/tune.py", line 2, in go\n'
        "choir.OutOfTune: see /home/jane/notes\n\nDuring handling of the above exception:\n\n"
        'Traceback (most recent call last):\n  File "/home/jane/voice/train.py", line 9, in sing\n'
        "NameError: name 'logger' is not defined\n"
    )
    answer = run(log, "--json")
    assert (answer.code, answer.json["last_error"]["line_number"], answer.json["frame"]["line"]) == (5, 5, 7)
    assert answer.json["summary"].endswith("train.py:7 in sing\n  choir.tune:2 in go\nchoir.OutOfTune: see ~/notes")
    assert "/home/jane/voice/train.py:7" in run(log).out


@pytest.mark.parametrize("error", ["RuntimeError: odd", "RuntimeError: Current CUDA Device does not support bfloat16"])
def test_a_log_of_certify_is_not_told_to_certify(run, error):
    assert "vmatrix certify" in run(error).out
    assert "vmatrix certify" not in run(f'  File "/e/site-packages/vmatrix/payload/amp.py", line 1, in f\n{error}').out


NO_GPU = "MisconfigurationException: No supported gpu backend found!"


@pytest.mark.parametrize(
    ("log", "flags", "said"),
    [
        (NO_GPU, ["--gpu", "none"], "has no GPU"),
        ("RuntimeError: Found no NVIDIA driver on your system.", ["--gpu", "none"], "has no GPU"),
        (f'CUDA_VISIBLE_DEVICES="" python train.py\n{NO_GPU}', [], "hides every GPU"),
        (NO_GPU, ["--gpu", "3060", "--build", "2.8.0+cu126"], "did not see"),
        ("RuntimeError: No CUDA GPUs are available", [], "CUDA_VISIBLE_DEVICES"),
        (NO_GPU, [], "sees no GPU"),
    ],
)
def test_a_missing_or_hidden_gpu_gets_no_other_build(first, log, flags, said):
    finding = first(log, *flags)
    assert (said in finding["problem"], finding["remedy"]["torch"]) == (True, None)


@pytest.mark.parametrize("value", ["", "3"])
def test_a_variable_that_hides_this_machines_gpu_is_named(value):
    card = Card(gpu=machine("T4").gpus[0])
    shown, findings = visible([card], {"CUDA_VISIBLE_DEVICES": value})
    here = Machine(os="linux", gpus=tuple(each.gpu for each in shown), findings=tuple(findings))
    (finding,) = diagnose(MATRIX, NO_GPU, here)
    assert (finding.cause, finding.commands) == ("gpu-not-visible", ("export CUDA_VISIBLE_DEVICES=0",))


def test_a_cpu_build_beside_a_gpu_gets_another(first):
    assert "+cu" in " ".join(first(NO_GPU, "--gpu", "3060", "--build", "2.8.0+cpu")["commands"])


def test_weights_only_needs_no_other_torch(first):
    finding = first("_pickle.UnpicklingError: Weights only load failed.", "--gpu", "3060")
    assert finding["commands"] == ["export TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=1"]


JIT = "AttributeError: module 'torch.jit' has no attribute 'script'"


def test_another_torch_takes_torchvision_along_and_keeps_to_pypi(first):
    finding = first(f"torchvision 0.28.0\n{JIT}", "--gpu", "3060", "--os", "linux", "--pypi-only")
    assert "torchvision==" in finding["commands"][-1]
    assert "--index-url" not in " ".join(finding["commands"])
    assert first(JIT, "--pypi-only")["commands"] == ["vmatrix resolve --torch '<2.16.0' --pypi-only"]
    assert "If the trainer" not in finding["problem"]


def test_a_release_is_not_sought_in_a_folder_that_lacks_it(first):
    log = "ERROR: Could not find a version that satisfies the requirement torch>=2.6 (from versions: 2.5.1+cu121)"
    assert "cu121 folder of PyTorch's index has no torch>=2.6" in first(log)["problem"]
    log = "ValueError: we now require users to upgrade torch to at least v2.6 in order to use the function."
    finding = first(log, "--build", "2.5.1+cu121", "--gpu", "3060", "--os", "linux", "--driver", "535.54")
    assert finding["remedy"]["torch"] == ">=2.6"
    assert "cu121" not in " ".join(finding["commands"])


@pytest.mark.parametrize(
    ("sizes", "blamed"), [((513, 1025), "spectrograms"), ((80, 100), "mel"), ((39, 136), "length")]
)
def test_a_size_mismatch_is_blamed_on_settings_only_where_the_sizes_show_it(first, sizes, blamed):
    finding = first("RuntimeError: The size of tensor a ({}) must match the size of tensor b ({})".format(*sizes))
    words = finding["problem"] + finding["fix"]
    assert (blamed in words, "mel" in words) == (True, blamed == "mel")


def test_a_condition_on_the_number_of_gpus_is_evaluated(run):
    flags = overlay(SIGNATURE.format("two-cards", WORDS + 'match = ["Stale file"]\nwhen = { min_gpus = 2 }'))
    assert [run("OSError: Stale file", *flags, "--gpu", gpus).code for gpus in ("T4", "2x T4")] == [5, 0]


def test_the_logs_text_never_becomes_a_command(first):
    log = "OSError: [E050] Can't find model '{}'. It doesn't seem to be a package."
    assert first(log.format("en_core_web_sm"))["commands"] == ["python -m spacy download en_core_web_sm"]
    assert first(log.format("--evil"))["commands"] == []


def test_rocm_under_wsl_gets_amds_wheels(first):
    log = "RuntimeError: No HIP GPUs are available"
    assert "repo.amd.com" in " ".join(first(log, "--os", "wsl", "--gpu", "7900 xtx")["commands"])
    assert "/dev/kfd" in first(log, "--os", "linux", "--gpu", "7900 xtx")["fix"]


@pytest.mark.parametrize(("installed", "asks"), [(None, True), (Installed(torch="2.5.1"), False)])
def test_a_mismatched_companion_says_how_to_keep_a_torch_that_the_log_does_not_show(installed, asks):
    log = "RuntimeError: operator torchvision::nms does not exist"
    (finding,) = diagnose(MATRIX, log, machine("4090"), installed)
    assert ("to keep its release" in finding.fix) == asks
