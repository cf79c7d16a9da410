"""A terminal's text, pasted whole: its prompts tell one command's output from the next."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from vmatrix.diagnose.failure import Failure
from vmatrix.diagnose.log.lines import PROMPT
from vmatrix.diagnose.log.scanning import Excerpt, Scan
from vmatrix.diagnose.reruns.sequels import lacks_what_a_step_makes

_HOUSEKEEPING = re.compile(
    rb"(?:sudo |\S*python\S* -m |uv )?"
    rb"(?:pip3?|conda|mamba|apt|apt-get|brew|git|cd|ls|dir|cp|mv|rm|cat|unzip|tar|wget|curl)\b"
)
_MOST_COMMANDS = 500
_READ = 1000


class _Command(NamedTuple):
    text: bytes
    output: bytes
    """The start of what follows it."""
    offset: int


def after_past_commands(
    scan: Scan, failures: Sequence[Failure], errors: Sequence[int]
) -> Excerpt | None:
    """Find the first failed command that still stands, where the errors before it are past.

    `errors` are the offsets of all the log's errors, with a traceback or without.
    """
    commands = _commands(scan)
    if not commands or min(errors) < commands[0].offset:
        return None
    ends = [each.offset for each in commands[1:]] + [max(errors) + 1]
    failed = [
        command
        for command, end in zip(commands, ends, strict=True)
        if any(command.offset <= error < end for error in errors)
    ]
    standing = next(
        (each for each in failed[:-1] if not _is_past(each, commands, failures)), failed[-1]
    )
    if standing is failed[0]:
        return None
    return scan.rest_from(standing.offset)


def _commands(scan: Scan) -> list[_Command]:
    commands = []
    for excerpt in scan.excerpts:
        for prompt in PROMPT.finditer(excerpt.text):
            typed, *output = excerpt.text[prompt.end() : prompt.end() + _READ].splitlines()
            offset = excerpt.offset + prompt.start()
            commands.append(_Command(typed.strip(), b"".join(output), offset))
    return commands[-_MOST_COMMANDS:]


def _is_past(failed: _Command, commands: Sequence[_Command], failures: Sequence[Failure]) -> bool:
    """Say whether a command was typed again, or a later program got on without it."""
    later = [each for each in commands if each.offset > failed.offset]
    if any(_is_typed_again(failed, each) for each in later):
        return True
    raised = [each for each in failures if each.offset > later[0].offset and each.ended_a_script]
    if not raised or not _HOUSEKEEPING.match(failed.text):
        return False
    return not lacks_what_a_step_makes(raised[-1])


def _is_typed_again(failed: _Command, later: _Command) -> bool:
    """Other arguments may be another step of the script, unless it refused the first ones."""
    if failed.output.startswith(b"usage:"):
        return failed.text.split()[:2] == later.text.split()[:2]
    return failed.text == later.text
