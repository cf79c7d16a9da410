"""One reading of an exception that the project's own line raised."""

import re

from vmatrix.diagnose.failure import Failure, Frame
from vmatrix.model import Record

PREPARE_AGAIN = (
    "Unpack the clips into the folders that the project's README shows, each with its transcript, "
    "and slice them to the lengths that it takes (most often 2 to 15 seconds). Then run every "
    "preparation step again, in order and under one name, and mend the first that fails."
)
_NOTEBOOK = re.compile(r"<ipython-input|Cell In|Input In|.*ipykernel_\d")


class Fault(Record, frozen=True, kw_only=True):
    cause: str
    problem: str
    fix: str
    sure: bool = True
    """False: a library of another release can raise the same at the same line."""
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
    def in_a_notebook(self) -> bool:
        return bool(self.frame and _NOTEBOOK.match(self.frame.file))

    def mentions(self, pattern: str) -> bool:
        """Search the line's folder, file, function and code, in any case."""
        file = " ".join(self.frame.parts[-2:]) if self.frame else ""
        return bool(re.search(pattern, f"{file} {self.function} {self.code}", re.IGNORECASE))

    def says(self, name: str, pattern: str) -> re.Match[str] | None:
        """Search the message, if the exception is of this type."""
        return re.search(pattern, self.message) if self.name == name else None
