"""Faults that are planted in real torch, on the CPU, get their cause from the real traceback."""

import json
import subprocess
import sys

import pytest
from support import MATRIX

from vmatrix.diagnose import Diagnoser

FAULTS = {
    "nn.Conv1d(1, 1, 3).half()(torch.ones(1, 1, 9))": "dtype-mismatch",
    "nn.Linear(2, 2)(torch.ones(2, dtype=torch.float64))": "dtype-mismatch",
    "nn.Embedding(2, 2)(torch.ones(1))": "dtype-mismatch",
    "torch.ones(1).half().masked_fill(torch.tensor([True]), -1e9)": "dtype-mismatch",
    "torch.ones(1) + torch.ones(1, device='meta').cpu()": "device-mismatch",
    "nn.Embedding(2, 2)(torch.tensor([2]))": "device-side-assert",
    "F.cross_entropy(torch.ones(1, 2), torch.tensor([5]))": "device-side-assert",
    "F.binary_cross_entropy(torch.tensor([2.0]), torch.ones(1))": "device-side-assert",
    "torch.multinomial(torch.full((2,), torch.nan), 1)": "loss-nan",
    "torch.distributions.Normal(torch.tensor(torch.nan), 1)": "loss-nan",
    "torch.softmax(x)": "argument-refused",
    "x.numpy()": "tensor-to-numpy",
    "torch.ones(1).bfloat16().numpy()": "tensor-to-numpy",
    "y = x.exp(); y += 1; y.sum().backward()": "autograd-misused",
    "y = x.exp().sum(); y.backward(); y.backward()": "autograd-misused",
    "torch.ones(1).backward()": "autograd-misused",
    "torch.ones(2, 3).T.view(6)": "view-not-contiguous",
    "nn.Conv1d(1, 1, 9)(torch.ones(1, 1, 3))": "stft-clip-too-short",
    "nn.Conv1d(80, 1, 1)(torch.ones(1, 100, 3))": "feature-shape-mismatch",
    "nn.Conv1d(1, 1, 1)(torch.ones(1, 1, 2, 3))": "feature-shape-mismatch",
    "nn.Linear(1, 1).load_state_dict({})": "checkpoint-mismatch",
    "open('a.pt', 'w').close(); torch.load('a.pt')": "checkpoint-damaged",
    "open('._a.pt', 'wb').write(b'\\0\\5\\26\\7' * 9); torch.load('._a.pt')": "macos-metadata-file",
    "open('b.pt', 'w').write('version lfs/v1\\noid sha256:0\\nsize 9\\n'); torch.load('b.pt')": "checkpoint-damaged",
    "torch.load('G_0.pth')": "model-file-missing",
    "torch.utils.data.DataLoader([], shuffle=True)": "dataset-empty",
    "torch.distributed.init_process_group('gloo')": "wrong-usage",
    "nn.BatchNorm1d(2)(torch.ones(1, 2))": "batch-of-one",
    "torch.optim.lr_scheduler.ExponentialLR(torch.optim.Adam([x]), 0.9, 3)": "checkpoint-mismatch",
    "torch.optim.Adam([x], lr='1e-4')": "config-mismatch",
    "torch.optim.Adam([x], betas=(0, 0.9))": "config-mismatch",
    "torch.utils.data.DataLoader([1], persistent_workers=True)": "wrong-usage",
    "next(iter(torch.utils.data.DataLoader([None])))": "dataset-incomplete",
    "import copy; copy.deepcopy(nn.utils.weight_norm(nn.Linear(2, 2)))": "autograd-misused",
    "torch.randint(0, 0, (1,))": "stft-clip-too-short",
    "torch.ones(2).to('gpu')": "wrong-usage",
    "torch.ones(4)[torch.ones(3).bool()]": "project-bug",
    "nn.MultiheadAttention(5, 2)": "config-mismatch",
    "import soundfile; soundfile.write('b.wav', torch.ones(1, 9000), 8000)": "feature-shape-mismatch",
    "import soundfile; open('a.wav', 'w').close(); soundfile.read('a.wav')": "audio-unreadable",
}
RUNNER = """
import json, sys, traceback, torch
from torch import nn
from torch.nn import functional as F
logs = []
for number, fault in enumerate(json.loads(sys.argv[1])):
    x = torch.ones(2, requires_grad=True)
    open(f"fault{number}.py", "w").write(fault)
    try:
        exec(compile(fault, f"fault{number}.py", "exec"))
    except Exception:
        logs.append(traceback.format_exc())
print(json.dumps(logs))
"""


def logs_of(faults):
    done = subprocess.run([sys.executable, "-c", RUNNER, json.dumps(list(faults))], capture_output=True, check=True)
    return json.loads(done.stdout)


@pytest.mark.slow
def test_planted_faults():
    diagnoser = Diagnoser(MATRIX)
    found = {}
    for fault, log in zip(FAULTS, logs_of(FAULTS), strict=True):
        findings = diagnoser.read(log).findings
        found[fault] = findings[0].cause if findings else log
    assert found == FAULTS


@pytest.mark.slow
def test_planted_faults_get_the_step_that_mends_them():
    steps = {
        "nn.Conv1d(80, 1, 1)(torch.ones(1, 69, 80))": "Transpose",
        "nn.Conv1d(80, 1, 1)(torch.ones(1, 69, 70))": "in_channels to 69",
        "q = torch.ones(4, 2, 7, 8); F.scaled_dot_product_attention(q, q, q, attn_mask=torch.ones(4, 7))": "None, :]",
        "F.ctc_loss(torch.ones(5, 1, 3).bfloat16(), torch.ones(1, 2).long(), [5], [2])": "Convert its input",
        "import numpy; numpy.mean(torch.ones(2))": "own method",
        "torch.abs((x, x))": "out of the tuple",
        "torch.ones(1, 16000) - torch.ones(1, 16128)": "cut both to the shorter",
        "torch.optim.Adam([x]).load_state_dict(torch.optim.Adam([x, x.detach()]).state_dict())": "a new optimizer",
    }
    diagnoser = Diagnoser(MATRIX)
    for step, log in zip(steps.values(), logs_of(steps), strict=True):
        fix = diagnoser.read(log).findings[0].fix
        assert (step in fix, "make it again" in fix) == (True, False)
