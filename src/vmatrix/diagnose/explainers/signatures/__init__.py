"""The explainer of messages that a row of matrices/signatures/ knows."""

import re

from msgspec.structs import replace
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from vmatrix.diagnose.case import Case, Explanation, Weight
from vmatrix.diagnose.context import Context, holds
from vmatrix.diagnose.explainers.signatures.clues import read_clue
from vmatrix.diagnose.explainers.signatures.ranking import roots
from vmatrix.diagnose.explainers.signatures.reading import Reading
from vmatrix.diagnose.findings import Finding, Remedy
from vmatrix.diagnose.log.lines import flatten
from vmatrix.diagnose.log.phrases import any_in, letters, literal
from vmatrix.diagnose.log.scanning import Excerpt, Hit
from vmatrix.diagnose.remedies import ANY_TORCH
from vmatrix.diagnose.rules import Signature, filled
from vmatrix.matrix import Matrix
from vmatrix.matrix.rows import Trap
from vmatrix.resolve.pins import needs_torchcodec, paired_torchcodec

_ONLY_SOME_MACHINES = (
    "This fault is known only on some machines and builds; "
    "--here, on the one that failed, compares them."
)
_OF_A_COMPANION = ("torchaudio-abi-mismatch", "torchvision-abi-mismatch", "torch-missing")
_SAFE_IN_A_COMMAND = re.compile(r"\w[\w.+-]{0,80}", re.ASCII)
_WORSE_FIT = {True: 0, None: 1, False: 2}


def explain(case: Case) -> list[Explanation]:
    """Explain each root cause that a signature matches, the most likely first."""
    possible = [hit for hit in case.scan.hits if _reading(case, hit).holds is not False]
    explanations = []
    for hit in roots(possible, case.scan.stop, case.rules.echoes):
        signature = hit.rule.signature
        explained = [each.offset for each in possible if each.rule.cause in signature.explains]
        repeats = [each.offset for each in possible if each.rule.cause == hit.rule.cause]
        stopped_the_job = hit.tone != "warning" or bool(explained)
        is_specific = signature.role == "cause" and stopped_the_job
        explanation = Explanation(
            finding=make_finding(case, hit),
            weight=Weight.SPECIFIC if is_specific else Weight.GENERIC,
            offset=hit.offset,
            covers=(*explained, *repeats),
        )
        explanations.append(explanation)
    return explanations


def explain_within(case: Case, stretch: Excerpt) -> Explanation | None:
    """Explain the first error in a stretch of the log, though an exception follows it."""
    for hit in sorted(case.scan.hits, key=lambda hit: hit.offset):
        is_within = 0 <= hit.offset - stretch.offset < len(stretch.text)
        is_an_error = hit.tone in ("raised", "plain") and hit.rule.signature.role != "aftermath"
        if not is_within or not is_an_error or hit.outlived:
            continue
        if _reading(case, hit).holds is not False:
            finding = make_finding(case, hit)
            return Explanation(finding=finding, weight=Weight.LIKELY, offset=hit.offset)
    return None


def _reading(case: Case, hit: Hit) -> Reading:
    when = hit.rule.signature.when
    fits = holds(when, case.context) if when else True
    if not fits:
        return Reading(holds=fits)
    return read_clue(case, hit)


def make_finding(case: Case, hit: Hit) -> Finding:
    """Put a signature that matched into words. Its own wording holds over its trap's."""
    signature, reading = hit.rule.signature, _reading(case, hit)
    trap = best_trap(hit, case.context)
    captured = _captured(hit)
    problem, fix, sources = signature.problem, signature.fix, signature.source.split("; ")
    if case.context.is_inference:
        fix = signature.inference or fix
    if trap:
        problem = problem or _problem(trap)
        fix = fix or trap.remedy
        sources += trap.source.split("; ")
    if signature.rebuild == "pair" and not case.context.torch:
        fix = f"{fix} The log does not show the torch: --here or --build gives the release."
    if hit.rule.cause in _OF_A_COMPANION and not case.context.torch:
        fix = f"{fix} If a torch is installed, run this again with --here to keep its release."

    undecided = signature.undecided
    if reading.holds and (signature.when or signature.clue) and reading.settles:
        undecided = None
    elif reading.holds is None and signature.when:
        undecided = undecided or _ONLY_SOME_MACHINES

    remedy = _remedy(case, signature, trap, captured)
    if reading.holds is None and signature.when and remedy.inspect:
        remedy = Remedy(inspect=remedy.inspect)  # nothing is changed until the condition is known
    if reading.torch:
        remedy = replace(remedy, torch=reading.torch)
    finding = Finding(
        cause=hit.rule.cause,
        kind=signature.kind,
        line=hit.line,
        line_number=hit.line_number,
        problem=filled(f"{problem} {reading.remark or ''}".rstrip(), captured),
        fix=filled(fix or "", captured),
        undecided=undecided and filled(undecided, captured),
        warning=hit.tone == "warning",
        source="; ".join(dict.fromkeys(sources)),
        evidence=signature.evidence,
        remedy=remedy,
    )
    if instead := reading.instead:
        return replace(
            finding,
            cause=instead.cause or finding.cause,
            problem=instead.problem,
            fix=instead.fix,
            remedy=instead.remedy,
            undecided=instead.undecided,
        )
    return finding


def best_trap(hit: Hit, context: Context) -> Trap | None:
    """Choose, of the signature's traps, the one that has this message and fits the machine best."""
    message = letters(hit.after[:400])

    def misfit(trap: Trap) -> tuple[bool, int]:
        has_message = any_in(map(literal, trap.symptoms), message)
        return not has_message, _WORSE_FIT[holds(trap.when, context)]

    return min(hit.rule.traps, key=misfit, default=None)


def _problem(trap: Trap) -> str:
    """Word a trap as a fact: the log holds its symptom, so what it depends on has come about."""
    if trap.only_if:
        return f"Known fault: {trap.only_if}, and {trap.problem}."
    return f"Known fault: {trap.problem}."


def _captured(hit: Hit) -> dict[str, str]:
    """Read the named groups of the signature's `line`."""
    found = re.search(hit.rule.signature.line or "", hit.line)
    if not found:
        return {}
    return {name: flatten(text.encode()) for name, text in found.groupdict("").items()}


def _remedy(
    case: Case, signature: Signature, trap: Trap | None, captured: dict[str, str]
) -> Remedy:
    machine = case.context.machine
    run = case.context.lines_for_its_os(signature.run)
    python = signature.python
    if python and machine.python and not _differs(machine.python, python, signature):
        python = None
    remedy = Remedy(
        install=signature.install,
        remove=signature.remove,
        env=signature.env,
        torch=_torch(signature, case.context),
        python=python,
        run=_commands(case, run, captured),
        inspect=_commands(case, signature.inspect, captured),
    )
    if signature.rebuild == "pair":
        return _with_torchcodec(case, remedy)
    has_own = signature.install or signature.env or signature.run or remedy.torch
    if trap and not has_own and (signature.when or not signature.inspect):
        return replace(_trap_remedy(case.matrix, trap), python=python, inspect=remedy.inspect)
    return remedy


def _commands(case: Case, lines: tuple[str, ...], captured: dict[str, str]) -> tuple[str, ...]:
    """Fill in a row's commands. One that would take odd text from the log is dropped."""
    commands = []
    for line in lines:
        used = [value for name, value in captured.items() if f"{{{name}}}" in line]
        if not all(map(_SAFE_IN_A_COMMAND.fullmatch, used)):
            continue
        if line.startswith("python "):
            line = case.python() + line.removeprefix("python")
        commands.append(filled(line, captured))
    return tuple(commands)


def _differs(current: str, advised: str, signature: Signature) -> bool:
    """Say whether the advised Python lies in the direction that the signature asks for."""
    have, want = Version(current.removesuffix("t")), Version(advised.removesuffix("t"))
    if signature.cause == "python-too-old":
        return have < want
    return have > want


def _torch(signature: Signature, context: Context) -> str | None:
    if signature.rebuild == "same" and context.torch:
        return f"=={context.torch}"
    if signature.torch:
        return str(signature.torch)
    return ANY_TORCH if signature.rebuild in ("any", "same") else None


def _with_torchcodec(case: Case, remedy: Remedy) -> Remedy:
    """Add the torchcodec that goes with the torch that failed, and keep that torch."""
    torch = case.context.torch
    if torch is None:
        return replace(remedy, inspect=(case.again("--here"),))
    rows = (row for row in case.matrix.rows.release if row.torch == torch)
    release = next(rows, None)
    if release is None or needs_torchcodec(case.matrix, release.torchaudio[-1]):
        return replace(remedy, torch=f"=={torch}")  # the resolver's commands include it
    if not release.torchcodec:
        return replace(remedy, torch=f">={case.matrix.settings.torchcodec_from}")
    return replace(remedy, install=(*remedy.install, *paired_torchcodec(release)))


def _trap_remedy(matrix: Matrix, trap: Trap) -> Remedy:
    if trap.install or trap.env or "pin" not in trap.fixed_by:
        return Remedy(install=trap.install, env=trap.env)
    if trap.when.torch:
        return Remedy(torch=_outside(matrix, trap.when.torch))
    # The resolver steps around a trap that always applies.
    return Remedy(torch=None if trap.only_if else ANY_TORCH)


def _outside(matrix: Matrix, affected: SpecifierSet) -> str:
    """Give the releases after those affected or, where the newest is affected, those before."""
    releases = sorted(Version(row.torch) for row in matrix.rows.release)
    inside = list(affected.filter(releases))
    if not inside:
        return ANY_TORCH
    if inside[-1] == releases[-1]:
        return f"<{inside[0]}"
    return f">{inside[-1]}"
