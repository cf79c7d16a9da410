"""One log that several runs, or several steps or ranks of one job, wrote to."""

import pytest
from diagnose.test_reasoning import DIAGNOSER, NO_FILE, NO_MODULE, first, trace

from vmatrix.diagnose import Situation

OUT_OF_MEMORY = "torch.OutOfMemoryError: CUDA out of memory."
SLIP = "NameError: name 'y' is not defined"
BAD_VALUE = "ValueError: the rate must be positive"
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
    assert DIAGNOSER.read(run(1, SLIP) + started(2) + trained(5)).findings == ()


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


def trained(steps):
    return "".join(f"step {step} loss 0.5\n" for step in range(steps))


def crash(error, script):
    return trace(error, f"/w/{script} <module> main()") + "\n"


def test_a_failure_that_a_whole_training_followed_is_past():
    log = crash(OUT_OF_MEMORY, "plot.py") + "file loaded\n" * 500 + trained(30) + crash(SLIP, "main.py")
    assert [finding.cause for finding in DIAGNOSER.read(log).findings] == ["project-bug"]


def test_so_is_one_in_the_middle_of_a_long_log():
    past, quiet = crash(SLIP, "main.py") + trained(5), "file loaded\n" * 40_000
    log = quiet.join([past, crash(OUT_OF_MEMORY, "plot.py"), past, trained(30) + crash(BAD_VALUE, "main.py")])
    assert [finding.line for finding in DIAGNOSER.read(log).findings] == [BAD_VALUE]


def test_a_step_after_the_training_may_lack_what_one_before_it_was_to_make():
    log = crash(OUT_OF_MEMORY, "index.py") + "file loaded\n" * 500 + trained(30) + crash(NO_FILE("a.index"), "infer.py")
    assert first(log).cause == "gpu-out-of-memory"


def test_a_rerun_keeps_the_warnings_before_its_training():
    old_driver = (
        "UserWarning: CUDA initialization: The NVIDIA driver on your system is too old (found version 11040).\n"
    )
    log = run(1, SLIP) + "file loaded\n" * 500 + started(2) + old_driver + trained(30)
    log += crash(
        "RuntimeError: Attempting to deserialize object on a CUDA device but torch.cuda.is_available() is False.",
        "train.py",
    )
    assert first(log).cause == "driver-too-old"


def test_a_few_steps_of_another_rank_are_no_new_run():
    log = crash(OUT_OF_MEMORY, "main.py") + "file loaded\n" * 500 + trained(8) + crash(SLIP, "main.py")
    assert first(log).cause == "gpu-out-of-memory"


def served(time, error):
    return f"{time},123 - app - ERROR - failed\n" + trace(error, "/w/app.py speak go()") + "\n"


@pytest.mark.parametrize("filler", ["", "a request\n" * 60_000], ids=["short", "long"])
def test_a_servers_log_is_read_from_its_last_long_pause(filler):
    log = filler + served("2026-01-01 10:00:00", OUT_OF_MEMORY) + served("2026-01-03 09:12:40", BAD_VALUE)
    [finding] = DIAGNOSER.read(log).findings
    assert (finding.line, finding.line_number) == (BAD_VALUE, len(log.splitlines()))


@pytest.mark.parametrize(
    ("time", "error"),
    [
        pytest.param("2026-01-01 10:42:00", BAD_VALUE, id="within-the-hour"),
        pytest.param("2026-01-01 18:00:02", BAD_VALUE, id="another-time-zone"),
        pytest.param("2026-13-45 18:12:00", BAD_VALUE, id="no-date"),
        pytest.param("2026-01-01 12:12:00", "TypeError: 'NoneType' object is not callable", id="never-loaded"),
        pytest.param("2026-01-01 12:12:00", "KeyError: 'hubert'", id="never-stored"),
    ],
)
def test_such_a_pause_ends_no_session(time, error):
    assert first(served("2026-01-01 10:00:00", OUT_OF_MEMORY) + served(time, error)).cause == "gpu-out-of-memory"


@pytest.mark.parametrize(
    "then",
    [
        pytest.param(crash("ValueError: num_samples=0", "app.py"), id="the-same-script-ends"),
        pytest.param(
            "Exception ignored in: <function __del__>\n" + trace(BAD_VALUE, "/w/a.py __del__ go()"), id="harmless"
        ),
    ],
)
def test_a_long_step_is_no_new_session(then):
    log = served("2026-01-01 10:00:00", OUT_OF_MEMORY) + "2026-01-01 11:13:00,1 - app - INFO - done\n" + then
    assert first(log).cause == "gpu-out-of-memory"


def test_an_error_that_follows_from_another_leads_back_only_to_that_session():
    log = served("2026-01-01 10:00:00", NO_MODULE("yaml")) + served("2026-01-02 11:10:00", OUT_OF_MEMORY)
    log += served("2026-01-02 13:20:00", "TypeError: 'NoneType' object is not callable")
    assert first(log).cause == "gpu-out-of-memory"


def test_a_loggers_next_line_is_no_part_of_the_message():
    log = served("2026-01-01 10:00:00", "KeyError: 'logger'") + "2026-01-01 10:00:01,5 - app - INFO - done\n"
    assert DIAGNOSER.read(log).failure.message == "'logger'"


def test_the_answer_says_from_which_line_the_log_was_read():
    past = run(1, OUT_OF_MEMORY)
    assert f"above line {len(past.splitlines()) + 1} " in first(past + run(2, SLIP)).fix


PROMPTS = [
    "(tts) anna@gpu-1:~/voice$ ",
    "[anna@login01 voice]$ ",
    "(.venv) (base) anna@Annas-MacBook voice % ",
    "root@3f2a:/workspace# ",
    "PS D:\\My Voice> ",
    "(venv) C:\\voice>",
    "$ ",
    "\x1b[?2004l\r\x1b[01;32manna@box\x1b[00m:~$ ",
]
BUILD_FAILED = "ERROR: Failed building wheel for pyworld\n"


def typed(*commands, prompt=PROMPTS[0]):
    return "".join(f"{prompt}{command}\n{output}" for command, output in commands)


@pytest.mark.parametrize("prompt", PROMPTS)
def test_of_a_pasted_terminal_the_last_try_is_explained(prompt):
    log = typed(
        ("pip install pyworld", BUILD_FAILED),
        ("python train.py", crash(OUT_OF_MEMORY, "train.py")),
        ("python train.py", crash(SLIP, "train.py")),
        prompt=prompt,
    )
    assert [finding.line for finding in DIAGNOSER.read(log).findings] == [SLIP]


def test_the_last_try_may_end_with_no_traceback():
    log = typed(("python train.py", crash(NO_MODULE("yaml"), "train.py")), ("python train.py", "Killed\n"))
    assert first(log).cause == "host-memory-full"


@pytest.mark.parametrize(
    "then",
    [
        ("nvcc -V", "bash: nvcc: command not found\n"),
        ("python -c 'import apex'", trace(NO_MODULE("apex"), "<string> <module> import apex") + "\n"),
        ("python check.py", crash(BAD_VALUE, "check.py")),
        ("python infer.py", crash(NO_FILE("best.pth"), "infer.py")),
        ("python train.py", ""),
    ],
)
def test_another_command_does_not_replace_a_programs_failure(then):
    assert first(typed(("python train.py", crash(OUT_OF_MEMORY, "train.py")), then)).cause == "gpu-out-of-memory"


@pytest.mark.parametrize("before", [[], [("python train.py", crash(OUT_OF_MEMORY, "train.py"))]])
def test_a_failed_install_is_why_the_module_is_still_missing(before):
    again = ("python train.py", crash(NO_MODULE("pyworld"), "train.py"))
    log = typed(*before, ("pip install pyworld", BUILD_FAILED), *[("ls", "")] * 4, again, again)
    causes = [finding.cause for finding in DIAGNOSER.read(log).findings]
    assert causes[0] == "sdist-build-failed"
    assert "gpu-out-of-memory" not in causes


@pytest.mark.parametrize("line", ["Acc@1 0.00% Acc@5 0.00%", "acc@top 0.5% of 9", "D:\\raw\\0.wav -> D:\\out\\0.wav"])
def test_a_line_of_output_is_no_prompt(line):
    log = f"{line}\n{crash(OUT_OF_MEMORY, 'train.py')}{line}\n{crash(SLIP, 'test.py')}"
    assert first(f"start\n{log}").cause == "gpu-out-of-memory"


def caught(error):
    return trace(error, "/w/app.py serve speak(text)", "/w/app.py speak model(text)") + "\nrequest done\n"


def test_an_error_of_code_that_was_edited_since_is_past():
    assert first(caught(OUT_OF_MEMORY) + caught(SLIP).replace("line 12", "line 15")).line == SLIP


@pytest.mark.parametrize(
    "edit",
    [
        pytest.param(("line 12, in speak", "line 15, in speak"), id="a-line-that-stands-twice"),
        pytest.param(("model(text)", "^^^^^"), id="another-ranks-line"),
    ],
)
def test_such_a_difference_shows_no_edit(edit):
    assert first(caught(OUT_OF_MEMORY) + caught(SLIP).replace(*edit)).cause == "gpu-out-of-memory"


def test_a_last_error_that_may_be_of_another_run_leaves_the_finding_undecided():
    log = caught(NO_MODULE("yaml")) + caught(BAD_VALUE)
    finding = first(log)
    assert finding.cause == "module-missing"
    assert f"line {log.splitlines().index(BAD_VALUE) + 1} ({BAD_VALUE})" in finding.undecided
    assert DIAGNOSER.explain(DIAGNOSER.scan(log), Situation(one_run=True)).findings[0].undecided is None


@pytest.mark.parametrize(
    "sequel",
    [
        SLIP,
        NO_FILE("best.pth"),
        "RuntimeError: Connection closed by peer [127.0.0.1]:2",
        "AssertionError: worker exited with code 1",
        "threading.BrokenBarrierError",
        "RuntimeError: loading failed: No module named 'yaml'",
    ],
)
def test_a_usual_sequel_raises_no_doubt(sequel):
    assert first(caught(NO_MODULE("yaml")) + caught(sequel)).undecided is None


@pytest.mark.parametrize("prompt", PROMPTS)
def test_the_next_command_is_no_part_of_the_message(prompt):
    log = typed(("python train.py", crash("KeyError: 'rate'", "train.py")), ("ls", "train.py\n"), prompt=prompt)
    assert DIAGNOSER.read(log).failure.message == "'rate'"


def test_a_refused_command_line_is_past_once_the_script_got_another():
    refused = ("python t.py", "usage: t.py [-h] data\nt.py: error: the following arguments are required: data\n")
    assert first(typed(refused, ("python t.py wavs", crash(NO_FILE("wavs"), "t.py")))).line == NO_FILE("wavs")


def test_a_missing_file_comes_after_the_step_that_was_to_write_it():
    broken = "json.decoder.JSONDecodeError: Expecting property name enclosed in double quotes: line 1 column 14"
    assert first(crash(broken, "prepare.py") + crash(NO_FILE("list.txt"), "train.py")).cause == "settings-not-parsed"


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_runs_are_told_apart_whatever_ends_the_lines(line_end):
    pasted = typed(("python t.py", crash(OUT_OF_MEMORY, "t.py")), ("python t.py", crash(SLIP, "t.py")))
    edited = caught(OUT_OF_MEMORY) + caught(SLIP).replace("line 12", "line 15")
    assert [first(log.replace("\n", line_end)).line for log in (pasted, edited)] == [SLIP, SLIP]
