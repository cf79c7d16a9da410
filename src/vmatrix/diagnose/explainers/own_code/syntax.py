"""Code that does not parse: a slip, a damaged file, a shell's command, or another Python's."""

import re

from vmatrix.diagnose.case import Explanation, Weight, explanation
from vmatrix.diagnose.failure import Failure, Frame

_SYNTAX = ("SyntaxError", "IndentationError", "TabError")
_OF_THE_PARSER = re.compile(
    r"(?i)invalid|expected|unterminated|unmatched|never closed|EO[FL]|string|parenthes|argument"
    r"|assign|unicode|encoding|outside|null bytes|literal|import"
)
_NEWER_SYNTAX = re.compile(r"^match .*:$|^case .*:$|:=|^with \($|^type \w+ ?=|\w\[\w+\]\(.*\):$")
_PYTHON_3 = re.compile(r"""^def \w+\(.*(\w: \w.*\)|\) -> .*):$|^[^'"]*\bf(["']).*\{.*\2\)*$""")
_ANNOTATED = re.compile(r"^[\w.]+: [A-Za-z][\w.]*(\[.*\])?( ?= ?.+)?,?$|^\) -> .*:$|^\*,$")
_CALLS_AS_PYTHON_3 = re.compile(
    r"\.print\(|, (file=sys\.|end=|flush=)|\(\*\*[\w.\[\]'\"]+, ?(\w+=|$)"
)
_OF_A_SHELL = re.compile(r"(pip3?|python3?|conda|git|cd|sudo|uv|tts|whisperx?) +[\w.\"'/-]")


def is_the_parsers(failure: Failure) -> bool:
    """Tell the parser's error from a SyntaxError that the code raises, as it may any other."""
    if failure.name not in _SYNTAX:
        return False
    if not failure.frames:
        return failure.name != "SyntaxError" or bool(_OF_THE_PARSER.search(failure.message))
    return not (failure.frames[-1].code or "").startswith("raise SyntaxError")


def explain(failure: Failure, frame: Frame | None) -> Explanation:
    """Explain the parser's error by the line that it refused."""
    line = (frame.code if frame else None) or ""
    is_installed = frame is not None and frame.owner == "package"
    is_python_2 = failure.message.startswith("invalid syntax") and (
        _PYTHON_3.search(line) or _ANNOTATED.search(line) or _CALLS_AS_PYTHON_3.search(line)
    )
    is_new = is_python_2 or _NEWER_SYNTAX.search(line) or failure.message.startswith("f-string")
    is_a_slip = re.search(r"never closed|unterminated|unmatched|null bytes", failure.message)
    if is_installed and is_a_slip and not is_new:
        return explanation(
            failure,
            Weight.LIKELY,
            cause="package-damaged",
            kind="environment",
            problem="An installed file does not parse in any Python: it is damaged, or was "
            "published with a slip.",
            fix="Install its package again, in the newest release or the one before this.",
        )
    if failure.name == "SyntaxError" and (is_installed or is_new):
        return explanation(
            failure,
            Weight.LIKELY,
            cause="python-mismatch",
            kind="environment",
            problem="This line is written for another version of Python, most often a later one.",
            fix="Run it with a later Python, the one that the project names (python may be Python "
            "2): match needs 3.10, and quotes nested in an f-string 3.12.",
        )
    if _OF_A_SHELL.match(line):
        return explanation(
            failure,
            Weight.REASONED,
            cause="wrong-usage",
            kind="project",
            problem="A command for the shell was given to Python.",
            fix="No package will help. Leave Python with exit(), and type it in the terminal. In a "
            "notebook, put ! before it.",
        )
    place = f" at {frame.where}" if frame else ""
    if not line and failure.message == "invalid syntax":
        return explanation(
            failure,
            Weight.LIKELY,
            cause="python-mismatch",
            kind="environment",
            problem=f"This Python cannot parse the code{place}.",
            fix="Run it with the Python that the project names (python may be Python 2). If you "
            "edited that line, mend it.",
            undecided="The log leaves the line out, which would show whether it is a slip.",
        )
    return explanation(
        failure,
        Weight.REASONED,
        cause="project-bug",
        kind="project",
        problem=f"The code does not parse{place}.",
        fix=f"No package will help. {_mending(failure)} If it is not yours, update the project.",
    )


def _mending(failure: Failure) -> str:
    if failure.name != "SyntaxError":
        return "Indent that line as its block asks, with spaces alone; a block cannot be empty."
    if re.match(r"invalid (non-printable )?character", failure.message):
        return "Type that character again: pasting has put a curly quote or an odd space there."
    if re.search(r"' (outside|not properly in) ", failure.message):
        return "Indent that line into the function or the loop that it belongs to, or take it out."
    if failure.message.startswith("unmatched"):
        return "Take out that closing bracket, or open the one that it is to close."
    if re.search(r"never closed|unterminated|incomplete input|EO[FL]", failure.message):
        return "Close the bracket, the quote or the block that is open at or above that line."
    if "unicodeescape" in failure.message:
        return "Put r before the path's quotes, or write / in place of each backslash."
    return (
        "Mend that line, or a comma, a colon or a bracket that is missing just before it. If it is "
        "a shell command, type it in the shell and not in Python."
    )
