"""vmatrix diagnose"""

import argparse
from pathlib import Path

from vmatrix.cli import options, output
from vmatrix.detect.subject import Subject
from vmatrix.diagnose import Diagnosis, Finding, Frame
from vmatrix.errors import Exit, InputError
from vmatrix.matrix import Matrix
from vmatrix.model import Machine
from vmatrix.workflows import detect
from vmatrix.workflows.diagnose import DiagnoseRequest, diagnose

EXAMPLE = "python train.py 2>&1 | vmatrix diagnose - --here --project ."
_KINDS = {
    "environment": "a fault of the environment",
    "project": "a fault in the project's code, settings or data",
    "resource": "the machine ran out of something",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "log",
        metavar="FILE",
        help="the failed command's output, a saved notebook, or - for standard input",
    )
    parser.add_argument(
        "--here",
        action="store_true",
        help="it failed on this machine: look at its GPUs and packages",
    )
    parser.add_argument(
        "--project", metavar="PATH", type=Path, help="the project that failed: read its files"
    )
    parser.add_argument("--build", help="the torch that failed, such as 2.0.1+cu117")
    parser.add_argument(
        "--offline", action="store_true", help="do not ask the index which releases have a name"
    )
    options.add_machine(parser, "What the log shows, unless these flags or --here say more.")
    advice = parser.add_argument_group("commands", "What the advised commands are written for.")
    advice.add_argument("--installer", choices=["pip", "uv"], default="pip")
    advice.add_argument(
        "--shell", choices=["posix", "powershell", "cmd"], help="default: the machine's own"
    )
    advice.add_argument("--pypi-only", action="store_true", help="use only wheels that are on PyPI")
    advice.add_argument(
        "--torch-index", metavar="URL", help="a mirror of PyTorch's index (or VMATRIX_TORCH_INDEX)"
    )
    parser.set_defaults(torch=None, prefer="evidence")


def run(args: argparse.Namespace) -> Exit:
    matrix = options.load_matrix(args)
    request = DiagnoseRequest(
        log=Path(args.log),
        subject=_subject(matrix, args),
        build=args.build,
        project=args.project,
        sources=options.read_request(args),
        installer=args.installer,
        shell=args.shell,
        offline=args.offline,
    )
    diagnosis = diagnose(matrix, request)
    if args.json:
        _show_json(diagnosis)
    elif diagnosis.findings:
        show(diagnosis)
        _show_next(diagnosis)
    else:
        show(diagnosis)
        _show_next_for_unknown(diagnosis)
    return Exit.OK if diagnosis.findings else Exit.UNKNOWN


def _subject(matrix: Matrix, args: argparse.Namespace) -> Subject:
    """Take only what was stated: an assumed fact would override what the log shows."""
    if args.here and (args.os or args.gpu or args.paste is not None):
        raise InputError(
            "--here contradicts --os, --gpu and --from",
            hint="name this machine or describe another",
        )
    if args.log == args.paste == "-":
        raise InputError(
            "the log and --from cannot both be standard input", hint="save one of them to a file"
        )
    request = options.machine_request(args)
    if args.here or args.paste is not None:
        return detect.detect(matrix, request, assume=False)
    return detect.stated(matrix, request)


def _show_json(diagnosis: Diagnosis) -> None:
    stop, failure = diagnosis.stop, diagnosis.failure
    output.show_json(
        findings=diagnosis.findings,
        machine=diagnosis.context.machine,
        installed=diagnosis.context.installed,
        last_error=stop and {"line": stop.line, "line_number": stop.line_number},
        failure=failure,
        frame=failure and failure.own_frame,
        summary=diagnosis.summary,
    )


def show(diagnosis: Diagnosis) -> None:
    """Print a diagnosis, all but its next step."""
    if not diagnosis.findings:
        _show_unknown(diagnosis)
        return
    first, *others = diagnosis.findings
    show_finding(first)
    if first.kind == "environment":
        _show_machine(diagnosis)
    output.item("source", first.source.split("; ")[0])
    for other in others:
        output.say(f"\nAlso in this log: {other.cause} ({other.kind})")
        _quote(other)
        output.item("fix", other.fix)


def show_finding(finding: Finding) -> None:
    """Print a finding's cause, its line, the problem and the fix."""
    output.say(f"{finding.cause}: {_KINDS[finding.kind]}\n")
    _quote(finding)
    _show_frame(finding.frame)
    output.item("problem", finding.problem)
    if finding.confirmed:
        output.item("checked", finding.confirmed)
    output.item("fix", finding.fix)
    if finding.undecided:
        output.item("unsure", finding.undecided)


def _quote(finding: Finding) -> None:
    if finding.log:
        output.item("log", finding.log)
    if finding.line:
        output.item(f"line {finding.line_number}", finding.line)
    if finding.warning:
        output.item("", "(a warning; it did not itself stop the job)")


def _show_frame(frame: Frame | None) -> None:
    if not frame:
        return
    place = f"{frame.where}, in {frame.function}" if frame.function else frame.where
    output.item("your code", place)
    if frame.code:
        output.item("", frame.code)


def _show_machine(diagnosis: Diagnosis) -> None:
    context = diagnosis.context
    if context.torch:
        build = "+".join(filter(None, [context.torch, context.variant]))
        output.item("machine", f"{output.summary(context.machine)}, torch {build}")
    elif context.machine != Machine():
        output.item("machine", output.summary(context.machine))


def _show_next(diagnosis: Diagnosis) -> None:
    first = diagnosis.findings[0]
    if not first.commands:
        if first.kind == "environment":
            output.say("\nNext: make that change, and start the job again")
        return
    depends_on_os = first.remedy.torch or first.remedy.run
    installs = not all(line.startswith(("vmatrix", "python -m nltk")) for line in first.commands)
    if diagnosis.context.machine.os is None and depends_on_os and installs:
        output.say("\nNext (assuming Linux; --os changes that):")
    else:
        output.say("\nNext:")
    for command in first.commands:
        output.say(f"  {command}")


def _show_unknown(diagnosis: Diagnosis) -> None:
    output.say("unknown: no known cause is in this log\n")
    if not diagnosis.stop:
        output.item(
            "hint", "If the error is missing from it, add 2>&1 to the command that wrote it."
        )
        return
    output.item(f"line {diagnosis.stop.line_number}", diagnosis.stop.line)
    output.item("", "(the exception that the failure began with)")
    if diagnosis.failure:
        _show_frame(diagnosis.failure.own_frame)
    output.say("\nTo paste into a report:\n")
    for line in diagnosis.summary.splitlines():
        output.say(f"  {line}")


def _show_next_for_unknown(diagnosis: Diagnosis) -> None:
    if diagnosis.from_certify:
        output.say("\nNext: report it to vmatrix, with the report that certify saved")
    else:
        output.say("\nNext: vmatrix certify, which shows whether the environment can train")
