"""One log that several runs, or several scripts of one job, wrote to."""

import pytest
from diagnose.test_reasoning import DIAGNOSER, NO_FILE, NO_MODULE, first, trace

OUT_OF_MEMORY = "torch.OutOfMemoryError: CUDA out of memory."
PROGRESS = "".join(f"step {step} loss 0.5\n" for step in range(5))


def run(day, error, script="train.py"):
    failure = trace(error, f"/w/{script} <module> main()", f"/w/{script} main go()")
    return f"2026-01-0{day} 10:00:00,123 - INFO - Beginning experiment {day}!\n{failure}\n"


@pytest.mark.parametrize("earlier", [OUT_OF_MEMORY, NO_MODULE("yaml")])
def test_the_last_run_is_the_one_to_mend(earlier):
    log = run(1, earlier) + run(2, earlier) + run(3, NO_FILE("a.wav"))
    [finding] = DIAGNOSER.read(log).findings
    assert (finding.cause, finding.line_number) == ("file-missing", len(log.splitlines()))
    assert "several runs" in finding.fix


def test_of_two_scripts_the_first_to_fail_is_the_cause():
    finding = first(run(1, NO_MODULE("yaml"), "prepare.py") + run(2, NO_FILE("a.npy")))
    assert (finding.cause, "several runs" in finding.fix) == ("module-missing", False)


def test_a_rank_that_starts_late_is_no_new_run():
    alone = "RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer [127.0.0.1]:2"
    assert first(run(1, OUT_OF_MEMORY) + run(1, alone)).cause == "gpu-out-of-memory"


def test_a_script_that_failed_is_not_excused_by_the_next_ones_progress():
    assert first(run(1, "NameError: name 'y' is not defined") + PROGRESS).cause == "project-bug"


def test_an_error_that_a_loop_caught_is():
    caught = trace("NameError: name 'y' is not defined", "/w/train.py <module> load(clip)", "/w/train.py load y")
    assert DIAGNOSER.read(f"{caught}\n{PROGRESS}").findings == ()


def test_a_line_of_progress_starts_no_run():
    step = "Epoch 1 of the training, loss 0.5\n"
    log = f"{step}{trace(OUT_OF_MEMORY)}\n{step}{trace(NO_FILE('last.pt'))}"
    assert first(log).cause == "gpu-out-of-memory"
