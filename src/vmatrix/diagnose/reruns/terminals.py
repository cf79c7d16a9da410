"""A terminal's text, pasted whole: its prompts tell one command's output from the next."""

from collections.abc import Sequence

from vmatrix.diagnose.failure import Failure
from vmatrix.diagnose.log.lines import PROMPT
from vmatrix.diagnose.log.scanning import Excerpt, Scan
from vmatrix.diagnose.reruns.sequels import lacks_what_a_step_makes

_TYPED_IN = ("<string>", "<stdin>", "<python-input")
_COMMANDS_THAT_PREPARE = 3


def last_command(scan: Scan, failures: Sequence[Failure], *, first_error: int) -> Excerpt | None:
    """Find the prompt of the last program that raised, where an error came before that prompt.

    What people type after a failure to look into it, such as `python -c` or `nvcc -V`, often
    fails too, and is not what they ask about.
    """
    of_programs = [each for each in failures if _is_of_a_program(each)]
    if not of_programs:
        return None
    last = of_programs[-1]
    prompts = [
        (excerpt.offset + prompt.start(), excerpt)
        for excerpt in scan.excerpts
        for prompt in PROMPT.finditer(excerpt.text, 0, max(last.offset - excerpt.offset, 0))
    ]
    if not prompts:
        return None

    offset, excerpt = prompts[-1]
    first_of_command = next(each for each in failures if each.offset > offset)
    if lacks_what_a_step_makes(first_of_command):
        earlier = [each for each in of_programs if each.offset < offset]
        since = max((each.offset for each in earlier if _is_a_try_of(each, last)), default=-1)
        if since < 0 and len(prompts) <= _COMMANDS_THAT_PREPARE:
            return None  # a paste often begins below its first prompt
        recent = prompts[-1 - _COMMANDS_THAT_PREPARE :]
        offset, excerpt = next(prompt for prompt in recent if prompt[0] > since)
    return excerpt.rest_from(offset - excerpt.offset) if first_error < offset else None


def _is_of_a_program(failure: Failure) -> bool:
    return bool(failure.frames) and not failure.frames[0].file.startswith(_TYPED_IN)


def _is_a_try_of(earlier: Failure, last: Failure) -> bool:
    return earlier.ended_a_script and earlier.frames[0].file == last.frames[0].file
