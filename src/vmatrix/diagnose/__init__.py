"""`diagnose`: from a log to the cause of its failure.

A `Scanner` is fed the log and keeps what matters of it. `Diagnoser.explain` reads the tracebacks
in that, and asks each explainer about them.
"""

from functools import partial
from typing import BinaryIO

from vmatrix.diagnose.advice import advise, is_from_certify
from vmatrix.diagnose.case import Case
from vmatrix.diagnose.context import Context, read_context
from vmatrix.diagnose.explainers import explain
from vmatrix.diagnose.failure import Failure, Frame
from vmatrix.diagnose.findings import Finding, Remedy
from vmatrix.diagnose.log.blocks import SIZE
from vmatrix.diagnose.log.scanning import Automaton, Scan, Scanner, Stop
from vmatrix.diagnose.log.tracebacks import read_failures
from vmatrix.diagnose.reruns import last_run, with_doubt
from vmatrix.diagnose.roots import root_failure, standing
from vmatrix.diagnose.rules import load_rules
from vmatrix.diagnose.situation import Situation, Tools
from vmatrix.diagnose.summary import summarise
from vmatrix.diagnose.surroundings import Surroundings
from vmatrix.matrix import Matrix
from vmatrix.model import Installed, Machine, Record

__all__ = [
    "Diagnoser",
    "Diagnosis",
    "Failure",
    "Finding",
    "Frame",
    "Remedy",
    "Scan",
    "Scanner",
    "Situation",
    "Tools",
    "diagnose",
]


class Diagnosis(Record, frozen=True, kw_only=True):
    findings: tuple[Finding, ...]
    """The most likely first. Empty: the cause is unknown."""
    context: Context
    failure: Failure | None
    """The exception that the failure began with, whether or not its cause is known."""
    stop: Stop | None
    """The line of that exception."""
    summary: str
    """The failure in a few lines, safe to paste into a report."""
    from_certify: bool


class Diagnoser:
    """Loads the signatures once, for any number of logs."""

    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        self._rules = load_rules(matrix)
        self._automaton = Automaton(self._rules)

    def scanner(self) -> Scanner:
        """Start on a log that is still being written."""
        return Scanner(self._automaton)

    def scan(self, log: str | BinaryIO) -> Scan:
        """Read a whole log: its text, or a binary stream."""
        scanner = self.scanner()
        if isinstance(log, str):
            scanner.feed(log.encode(errors="replace"))
        else:
            for piece in iter(partial(log.read, SIZE), b""):
                scanner.feed(piece)
        return scanner.finish()

    def explain(self, scan: Scan, situation: Situation | None = None) -> Diagnosis:
        """Name the causes in a log that was scanned."""
        situation = situation or Situation()
        context = read_context(self._matrix, scan, situation)
        raised = read_failures(scan.excerpts)
        if rerun := last_run(scan, raised, self._rules):
            scan, raised = rerun, read_failures(rerun.excerpts)
        case = Case(
            matrix=self._matrix,
            rules=self._rules,
            scan=scan,
            context=context,
            situation=situation,
            surroundings=Surroundings(self._matrix, situation),
            read_from_line=rerun.excerpts[0].line_number if rerun else None,
        )
        failures = standing(raised, self._rules)
        root = root_failure(failures, self._rules)
        findings = [advise(case, finding, root) for finding in explain(case, failures)]
        if findings and not situation.one_run and not situation.certifying:
            findings[0] = with_doubt(findings[0], scan, failures, self._rules)
        stop = scan.stop
        if root and root.type:
            stop = Stop(offset=root.offset, line_number=root.line_number, line=root.line)
        return Diagnosis(
            findings=tuple(findings),
            context=context,
            failure=root,
            stop=stop,
            summary=summarise(root, stop.line if stop else None, context),
            from_certify=is_from_certify(case),
        )

    def read(
        self,
        log: str | BinaryIO,
        machine: Machine | None = None,
        installed: Installed | None = None,
    ) -> Diagnosis:
        """Scan a log and explain it, offline."""
        return self.explain(self.scan(log), Situation(machine=machine, installed=installed))


def diagnose(
    matrix: Matrix,
    log: str | BinaryIO,
    machine: Machine | None = None,
    installed: Installed | None = None,
) -> tuple[Finding, ...]:
    """Name the causes in one log, offline, the most likely first."""
    return Diagnoser(matrix).read(log, machine, installed).findings
