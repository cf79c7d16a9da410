"""A log that several runs of one script were appended to. Only the last is still to be mended."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from vmatrix.diagnose.failure import Failure
from vmatrix.diagnose.log.lines import is_progress
from vmatrix.diagnose.log.scanning import Scan

_SHORTEST_GREETING = 12
_LONGEST_GREETING = 200


def last_run(scan: Scan, failures: Sequence[Failure]) -> Scan | None:
    """Return what the log holds of its last failed run. None where it shows only one.

    A run starts where the log's first line comes again, after the same script has ended in an
    exception. Different scripts are steps of one job, of which the first to fail is the cause.
    """
    ended = [failure for failure in failures if _script_of(failure)]
    greeting = _greeting(scan.head)
    if greeting is None or len(ended) < 2 or len({*map(_script_of, ended)}) > 1:
        return None
    previous, last = ended[-2:]
    excerpt = [each for each in scan.excerpts if each.offset <= last.offset][-1]
    after = max(previous.offset - excerpt.offset, 0)
    starts = list(greeting.finditer(excerpt.text, after, last.offset - excerpt.offset))
    if not starts:
        return None
    rest = excerpt.rest_from(starts[-1].start())
    hits = tuple(hit for hit in scan.hits if hit.offset >= rest.offset)
    if any(hit.rule.signature.role == "aftermath" for hit in hits):
        return None  # a rank that started late, and found the others gone
    later = [each for each in scan.excerpts if each.offset > rest.offset]
    return replace(scan, hits=hits, excerpts=(rest, *later))


def _script_of(failure: Failure) -> str | None:
    """Name the script that an exception ended."""
    return failure.frames[0].parts[-1] if failure.ended_a_script else None


def _greeting(head: bytes) -> re.Pattern[bytes] | None:
    """Make the pattern of the log's first line, whatever its time and its numbers."""
    line = head.lstrip().partition(b"\n")[0][:_LONGEST_GREETING]
    # The times that start the later lines have been cleaned away.
    words = re.split(rb"\d+", re.sub(rb"^[^A-Za-z]+", b"", line).rstrip())
    if sum(map(len, words)) < _SHORTEST_GREETING or b"Traceback" in line or is_progress(line):
        return None
    return re.compile(rb"\d{1,20}".join(map(re.escape, words)))
