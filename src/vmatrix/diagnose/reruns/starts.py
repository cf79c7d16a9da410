"""Where a new run starts, in a log that programs appended to."""

import re
from collections.abc import Iterator, Sequence

from vmatrix.diagnose.failure import Failure, Frame
from vmatrix.diagnose.log.lines import LOSS, PROMPT, is_progress
from vmatrix.diagnose.log.scanning import Excerpt, Scan

_SHORTEST_GREETING = 12
_ANY_PROGRAMS = re.compile(rb"(?i)traceback|warn")
_STEP = re.compile(rb"(?i)%b[^\r\n]*" % LOSS)
_STEPS_OF_A_RUN = 20
"""More than the other ranks take once one has failed."""


def likely(scan: Scan, failures: Sequence[Failure], *, end: int) -> Iterator[Excerpt]:
    """Yield the places before `end` that look like a new run, but may be a step of one job."""
    # A greeting is a run's true start, and keeps the warnings that come before its training.
    if start := _after_greeting(scan, failures, end) or _after_training(scan, failures):
        yield start
    yield from _after_pauses(scan, failures, end)


def after_an_edit(scan: Scan, failures: Sequence[Failure]) -> Excerpt | None:
    """Find the end of the last exception after which the project's code was changed."""
    for at, earlier in reversed(list(enumerate(failures))):
        # A program often prints one exception twice, and with more of its frames the second time.
        if any(_was_edited(earlier, later) for later in failures[at + 1 : at + 3]):
            return _below(scan, earlier)
    return None


def _below(scan: Scan, failure: Failure) -> Excerpt:
    """Return what follows an exception's message."""
    rest = scan.rest_from(failure.offset)
    message = rest.text.splitlines(keepends=True)[: failure.message.count("\n") + 1]
    return rest.rest_from(sum(map(len, message)))


def _was_edited(earlier: Failure, later: Failure) -> bool:
    """Say whether calls in two functions have moved. One may stand twice in its function."""
    before, after = _own_lines(earlier), _own_lines(later)
    moved = set()
    for old in before - after:
        for new in after - before:
            if (old.file, old.function, old.code) == (new.file, new.function, new.code):
                moved.add(old.function)
    return len(moved) >= 2


def _own_lines(failure: Failure) -> set[Frame]:
    own = [frame for frame in failure.frames if frame.owner == "project"]
    # Where ranks write at once, a frame may be followed by another's carets in place of its code.
    return {each for each in own if re.search(r"\w", each.code or "") and not each.in_a_notebook}


def _after_greeting(scan: Scan, failures: Sequence[Failure], end: int) -> Excerpt | None:
    """Find the log's first line again, whatever its time, after an exception ended the script."""
    ended = [failure for failure in failures if failure.ended_a_script]
    if len({failure.frames[0].file for failure in ended}) != 1:
        return None  # different scripts are steps of one job
    first_line = scan.head.lstrip().partition(b"\n")[0].rstrip()
    greeting = re.sub(rb"^[^A-Za-z]+", b"", first_line)
    if (
        len(greeting) < _SHORTEST_GREETING
        or _ANY_PROGRAMS.search(greeting)
        or is_progress(greeting)
        or PROMPT.match(first_line)
    ):
        return None
    for excerpt in reversed(scan.excerpts):
        at = excerpt.text.rfind(greeting, *_within(excerpt, ended[0].offset, end))
        if at >= 0:
            return excerpt.rest_from(at)
    return None


def _after_pauses(scan: Scan, failures: Sequence[Failure], end: int) -> Iterator[Excerpt]:
    """Find where the log goes on after an hour's silence, between two errors."""
    for line_number in scan.pauses:
        for excerpt in scan.excerpts:
            rest = excerpt.from_line(line_number)
            if rest and failures[0].offset < rest.offset <= end:
                yield rest


def _after_training(scan: Scan, failures: Sequence[Failure]) -> Excerpt | None:
    """Find the last step of a training that ran after a script had ended in an exception."""
    crashes = [each.offset for each in failures if each.ended_a_script and not each.survived]
    for hit in scan.hits:  # in a long log, only these tell of the tracebacks in its middle
        if hit.tone == "raised" and not hit.outlived and b"in <module>" in hit.before:
            crashes.append(hit.offset)
    if not crashes:
        return None
    for excerpt in reversed(scan.excerpts):
        between = _within(excerpt, min(crashes), failures[-1].offset)
        steps = [step.start() for step in _STEP.finditer(excerpt.text, *between)]
        if len(steps) >= _STEPS_OF_A_RUN:
            # Not from the very last: a traceback may show a line of code that reads like a step.
            return excerpt.rest_from(steps[-_STEPS_OF_A_RUN // 2])
    return None


def _within(excerpt: Excerpt, start: int, end: int) -> tuple[int, int]:
    return max(start - excerpt.offset, 0), max(end - excerpt.offset, 0)
