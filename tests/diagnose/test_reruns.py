"""One log that several runs, or several steps or ranks of one job, wrote to."""

import pytest
from diagnose.test_reasoning import DIAGNOSER, NO_FILE, NO_MODULE, first, trace

OUT_OF_MEMORY = "torch.OutOfMemoryError: CUDA out of memory."
SLIP = "NameError: name 'y' is not defined"
PROGRESS = "".join(f"step {step} loss 0.5\n" for step in range(5))
GREETING = "INFO - Beginning experiment!"


def started(day, greeting=GREETING):
    return f"2026-01-0{day} 10:00:00,123 - {greeting}\n"


def run(day, error, script="train.py", greeting=GREETING):
    return started(day, greeting) + trace(error, f"/w/{script} <module> main()", f"/w/{script} main go()") + "\n"


@pytest.mark.parametrize("earlier", [OUT_OF_MEMORY, NO_MODULE("yaml"), NO_FILE("a.wav")])
def test_the_last_run_is_the_one_to_mend(earlier):
    log = run(1, earlier) + run(2, earlier) + run(3, SLIP)
    [finding] = DIAGNOSER.read(log).findings
    assert (finding.cause, finding.line_number) == ("project-bug", len(log.splitlines()))
    assert "several runs" in finding.fix


def test_the_last_run_may_end_with_no_traceback():
    assert first(run(1, SLIP) + run(2, SLIP) + started(3) + "Killed\n").cause == "host-memory-full"


def test_a_rerun_that_trains_leaves_nothing_to_mend():
    assert DIAGNOSER.read(run(1, SLIP) + started(2) + PROGRESS).findings == ()


@pytest.mark.parametrize(
    "then",
    [
        pytest.param(run(2, SLIP, "test/train.py"), id="another-script"),
        pytest.param(run(2, NO_FILE("best.pth")), id="a-step-that-lacks-its-result"),
        pytest.param(run(2, "KeyboardInterrupt"), id="an-interrupted-rerun"),
        pytest.param(run(1, "RuntimeError: Connection closed by peer [127.0.0.1]:2"), id="a-rank-left-alone"),
        pytest.param(run(1, "torch.distributed.DistNetworkError: The client socket has timed out"), id="a-late-rank"),
    ],
)
def test_what_follows_from_a_failure_does_not_replace_it(then):
    assert first(run(1, OUT_OF_MEMORY) + then).cause == "gpu-out-of-memory"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Running stage 1 of the job", "Running stage 2 of the job"),
        ("Epoch 1 of the training", "Epoch 1 of the training"),
        ("FutureWarning: weight_norm is old", "FutureWarning: weight_norm is old"),
    ],
)
def test_such_a_first_line_starts_no_run(one, other):
    assert first(run(1, OUT_OF_MEMORY, greeting=one) + run(1, SLIP, greeting=other)).cause == "gpu-out-of-memory"
