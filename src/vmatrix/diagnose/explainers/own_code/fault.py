"""One reading of an exception that the project's own line raised."""

import re

from vmatrix.diagnose.failure import Failure, Frame
from vmatrix.model import Record

PREPARE_AGAIN = (
    "Point the dataset's path at the unpacked clips, laid out as the project's README shows, with "
    "any transcripts, and of lengths that it takes (most often 2 to 15 seconds). Then delete the "
    "empty lists, run every preparation step again under one name, and mend the first that fails."
)


class Fault(Record, frozen=True, kw_only=True):
    cause: str
    problem: str
    fix: str
    sure: bool = True
    """False: a library of another release can raise the same at the same line."""
    undecided: str | None = None
    """Another reading, where it is not a library's release."""
    vague: bool = False
    """It only locates or quotes the exception."""


class Site(Record, frozen=True, kw_only=True):
    """An exception, and the project's line that raised it."""

    failure: Failure
    frame: Frame | None
    """None where the log shows only the message."""

    @property
    def name(self) -> str:
        return self.failure.name

    @property
    def message(self) -> str:
        return self.failure.message

    @property
    def code(self) -> str:
        return (self.frame and self.frame.code) or ""

    @property
    def function(self) -> str:
        return (self.frame and self.frame.function) or ""

    @property
    def where(self) -> str:
        return self.frame.where if self.frame else "the line that raised it"

    @property
    def is_innermost(self) -> bool:
        """The line itself raised it, and not something that it called."""
        return self.frame is not None and self.frame is self.failure.frames[-1]

    def mentions(self, pattern: str) -> bool:
        """Search the line's folder, file, function and code, in any case."""
        file = " ".join(self.frame.parts[-2:]) if self.frame else ""
        return bool(re.search(pattern, f"{file} {self.function} {self.code}", re.IGNORECASE))

    def says(self, name: str, pattern: str) -> re.Match[str] | None:
        """Search the message, if the exception is of this type."""
        return re.search(pattern, self.message) if self.name == name else None
