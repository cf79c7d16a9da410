"""Run the user's own command, say why it fails or hangs, and mend it if asked."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from vmatrix.detect.subject import Subject
from vmatrix.errors import VmatrixError
from vmatrix.matrix import Matrix
from vmatrix.model import Gpu, Record
from vmatrix.progress import Progress, silent, trace
from vmatrix.repair.answer import Repair
from vmatrix.resolve.target import Request
from vmatrix.shell import join, shell_of
from vmatrix.supervise.launcher import python_of
from vmatrix.watch import findings, gpu
from vmatrix.watch.monitor import Ending, Monitor, Notice
from vmatrix.workflows.detect import MachineRequest, detect

if TYPE_CHECKING:  # diagnose is slow to load, and a healthy job does not need it
    from vmatrix.diagnose import Diagnosis, Finding

MOST_REPAIRS = 8
DEFAULT_STALL = 300.0


class RunRequest(Record, frozen=True, kw_only=True):
    command: tuple[str, ...]
    stall: float = DEFAULT_STALL
    """Seconds of silence after which the stacks are shown. 0: never."""
    stop_stalled: bool = False
    fix: bool = False
    project: Path = Path()
    sources: Request = Request()
    """Where another torch may come from."""
    allowed_indexes: tuple[str, ...] = ()
    ignored_indexes: tuple[str, ...] = ()


class Fix(Record, frozen=True, kw_only=True):
    """What was done about one failure."""

    cause: str | None
    error: str | None
    python: str
    changes: tuple[str, ...] = ()
    env: dict[str, str] = {}
    """Variables that the job was given from then on. They are kept nowhere."""
    undone: bool = False
    """The job failed as before, so the changes were taken back."""


class Ran(Record, frozen=True, kw_only=True):
    ending: Ending
    """Of the last start."""
    seconds: float
    fixes: tuple[Fix, ...] = ()
    unfixed: str | None = None
    """Why `fix` gave up."""


def run(
    matrix: Matrix,
    request: RunRequest,
    *,
    on_notice: Callable[[Notice], None],
    on_failure: Callable[[Ending], None],
    progress: Progress = silent,
) -> Ran:
    """Run the job, on this process's own streams. `on_failure` is told of each failed start."""
    started = time.monotonic()
    examiner = _Examiner(matrix, request)
    fixes: list[Fix] = []
    unfixed = None
    input_start = _input_position()
    while True:
        before_start = examiner.prepare()
        if before_start:
            on_notice(Notice(findings=before_start))
        env = dict(os.environ)
        for fix in fixes:
            env |= fix.env
        monitor = Monitor(
            examiner, stall=request.stall, stop_stalled=request.stop_stalled, on_notice=on_notice
        )
        ending = monitor.follow(request.command, env)
        causes = {finding.cause for finding in ending.findings}
        unsaid = [finding for finding in before_start if finding.cause not in causes]
        ending = replace(ending, findings=(*ending.findings, *unsaid))
        if not ending.has_failed:
            break

        on_failure(ending)
        if not request.fix:
            break
        try:
            unfixed = _mend(matrix, request, ending, fixes, progress)
        except VmatrixError as error:
            unfixed = "; ".join(filter(None, [error.message, error.cause, error.hint]))
        if unfixed:
            break
        progress(f"starting the job again (repair {len(fixes)} of at most {MOST_REPAIRS})")
        if input_start is not None:
            os.lseek(0, input_start, os.SEEK_SET)
    seconds = round(time.monotonic() - started, 1)
    return Ran(ending=ending, seconds=seconds, fixes=tuple(fixes), unfixed=unfixed)


def _mend(
    matrix: Matrix, request: RunRequest, ending: Ending, fixes: list[Fix], progress: Progress
) -> str | None:
    """Repair the cause of a failure and add it to `fixes`, or else say why not."""
    from vmatrix.workflows.repair import RepairRequest, repair, undo

    asked = RepairRequest(
        python=ending.python,
        log=ending.log,
        project=request.project,
        unattended=True,
        sources=request.sources,
        allowed_indexes=request.allowed_indexes,
        ignored_indexes=request.ignored_indexes,
    )
    if fixes and fixes[-1].error == ending.error and ending.error:
        if fixes[-1].changes:
            undo(ending.python, progress=progress)
        fixes[-1] = replace(fixes[-1], undone=True)
        return "the job failed as before, so the last repair was undone"
    if len(fixes) == MOST_REPAIRS:
        return f"the job still fails after {MOST_REPAIRS} repairs"
    causes = [finding for finding in ending.findings if not finding.warning]
    if ending.python is None or not (causes or ending.error):
        return "the cause is unknown"
    cause = causes[0].cause if causes else None

    def announce(plan: Repair) -> bool:
        progress("repairing: " + ", ".join(map(str, plan.changes)))
        return True

    done = repair(matrix, asked, confirm=announce, progress=progress)
    given = os.environ | {name: value for fix in fixes for name, value in fix.env.items()}
    env = {name: value for name, value in done.env.items() if given.get(name) != value}
    if done.status != "repaired" and not (done.status == "manual" and env):
        unsaid = [each for each in done.reasons if not _is_said_in(causes, each)]
        by_hand = [f"Run this yourself: {command}" for command in done.commands]
        return "\n  ".join([done.message, *unsaid, *by_hand])
    for name, value in env.items():
        progress(f"setting {name}={value} for the job")
    changes = tuple(map(str, done.changes))
    fixes.append(Fix(cause=cause, error=ending.error, python=done.python, changes=changes, env=env))
    return None


def _is_said_in(causes: list[Finding], sentence: str) -> bool:
    return any(sentence in (each.problem, each.fix, each.undecided) for each in causes)


def _input_position() -> int | None:
    """Return where standard input stands, if it is a file that a second start can read again."""
    try:
        return None if os.isatty(0) else os.lseek(0, 0, os.SEEK_CUR)
    except OSError:
        return None


class _Examiner:
    """Answers a monitor's questions. A probe that fails never keeps a job from running."""

    def __init__(self, matrix: Matrix, request: RunRequest) -> None:
        self.gpus: tuple[Gpu, ...] = ()
        self._matrix = matrix
        self._request = request
        self._has_checked = False

    def prepare(self) -> tuple[Finding, ...]:
        """Look at the machine before a start, and at the job's torch if its Python is plain."""
        self._has_checked = False
        python = python_of(self._request.command)
        finding = self.check_gpu(str(python)) if python else None
        return (finding,) if finding else ()

    def check_gpu(self, python: str) -> Finding | None:
        if self._has_checked:
            return None
        self._has_checked = True
        subject = self._subject(python)
        if subject is None:
            return None
        self.gpus = gpu.trainable_gpus(self._matrix, subject)
        problem = gpu.why_unusable(self._matrix, subject)
        if problem is None:
            return None
        command = join(["vmatrix", "repair", "--python", python], shell_of(subject.machine))
        return findings.unusable_gpu(problem, command)

    def diagnose(self, log: str, python: str | None) -> Diagnosis:
        from vmatrix.workflows.diagnose import DiagnoseRequest, diagnose

        request = DiagnoseRequest(
            log=log, project=self._request.project, sources=self._request.sources, one_run=True
        )
        if python:
            with contextlib.suppress(VmatrixError):
                return diagnose(self._matrix, replace(request, subject=self._subject(python)))
        return diagnose(self._matrix, replace(request, project=None, offline=True))

    def _subject(self, python: str) -> Subject | None:
        try:
            return detect(self._matrix, MachineRequest(python=python))
        except VmatrixError as error:
            trace(f"{python} is not examined: {error.message}")
            return None
