"""A failure's structure: its type, its message, its frames and what caused it."""

import re
import sys
from collections.abc import Iterator
from typing import Literal

from vmatrix.model import Record

Owner = Literal["project", "package", "python", "build", "unknown"]
"""Whose code a frame is in.

project  anything that is not installed: the user's clone, script or notebook
package  an installed distribution
python   the standard library
build    the build script of a package that an installer is building
unknown  generated code, or a launcher
"""

_INSTALLED = re.compile(r".*(?:site|dist)-packages/(?:[^/]+\.egg/)?(.+)")
_BUILDING = re.compile(r"/pip-(?:install|req-build|download|wheel)-|/sdists-v\d|/built-wheels-v\d")
_IN_LIBRARY = re.compile(r"(?i)(?:/lib(?:64)?(?:/python[\d.]+t?)?|/python\d+\.zip)/(\w+)")
_LAUNCHER = re.compile(r"\.exe/__main__\.py$|/Scripts/[^/]+-script\.py$|/bin/[^/.]+$")
_CELL = re.compile(r"<ipython-input|Cell In|Input In|.*(?:ipykernel_\d|ipython-input-|\.ipynb )")
# Embedded and frozen Pythons print these without a folder before them.
_ZIPPED = re.compile(
    r"(multiprocessing|concurrent|asyncio|importlib|json|logging|urllib|http|ctypes|encodings)/"
    r"|(threading|subprocess|runpy|shutil|os|socket|ssl|zipfile|pathlib|contextlib|queue)\.py$"
    r"|(generic|nt|posix)path\.py$"
)
_FROZEN = re.compile(
    r"(torch|torchaudio|numpy|scipy|librosa|numba|soundfile|audioread|onnxruntime|transformers"
    r"|requests|urllib3|gradio|sklearn|pandas|matplotlib|ctranslate2|huggingface_hub)(/|\.py$)"
)
# torch is known by its own files where it was built in place, or installed with --target.
_TORCH_ELSEWHERE = re.compile(
    r".*/(torch/(?:nn/(?:modules/|parallel/|utils/|functional\.py)|utils/(?:data/|_contextlib\.py)"
    r"|(?:optim|autograd|cuda|amp|distributed|multiprocessing|_dynamo|_inductor)/"
    r"|(?:serialization|functional|_tensor|_utils|_compile|_ops|_jit_internal)\.py).*)"
)
_COMPILED = (".pyx", ".pxd", ".pxi")


class Frame(Record, frozen=True, kw_only=True):
    file: str
    """As the log has it."""
    line: int | None = None
    function: str | None = None
    code: str | None = None
    """The line of source, where the log shows it."""
    owner: Owner = "unknown"
    module: str | None = None
    """The dotted name of an installed module, such as `librosa.core.audio`."""

    @property
    def package(self) -> str | None:
        """The top-level name that an installed module is imported under."""
        return self.module and self.module.partition(".")[0]

    @property
    def where(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file

    @property
    def in_a_notebook(self) -> bool:
        return bool(_CELL.match(self.file))

    @property
    def is_importing(self) -> bool:
        """It is at the top level of an installed module, which runs as that is imported."""
        return bool(self.package) and self.function == "<module>"

    @property
    def is_a_check(self) -> bool:
        """Its line raises a new exception on purpose, and does not slip or pass one on."""
        return bool(re.match(r"raise [\w.]*[A-Z]\w*\(", self.code or ""))

    @property
    def is_a_launcher(self) -> bool:
        """It is the small script that an installer writes for a package's command."""
        return bool(_LAUNCHER.search(self.file.replace("\\", "/")))

    @property
    def parts(self) -> list[str]:
        """Its folders and its file name, on any OS."""
        return [part for part in re.split(r"[/\\]+", self.file) if part]


class Failure(Record, frozen=True, kw_only=True):
    """One exception."""

    type: str
    """As printed, such as `torch.OutOfMemoryError`. Empty where the log ends before it."""
    message: str
    frames: tuple[Frame, ...] = ()
    """The outermost first."""
    cause: "Failure | None" = None
    """The exception that came before it: one that it wraps, or one whose handler raised it."""
    line_number: int
    line: str
    """The log's line, safe to print."""
    offset: int = 0
    """Where that line starts in the cleaned log."""
    survived: bool = False
    """The program went on after it."""

    @property
    def name(self) -> str:
        """Its type without the module."""
        return self.type.rpartition(".")[2]

    @property
    def headline(self) -> str:
        """The first line of its message, short enough to quote in an answer."""
        return self.message.partition("\n")[0][:200]

    @property
    def suggestion(self) -> str | None:
        """The spelling that Python guessed at, from the names that were there."""
        found = re.search(r"Did you mean:? '([\w.]+)'\?$", self.headline)
        return found[1] if found else None

    @property
    def root(self) -> "Failure":
        """The first exception of the chain."""
        return next(self.chain())

    @property
    def own_frame(self) -> Frame | None:
        """The innermost frame in the user's own code, here or in the exception's causes."""
        return last_frame(self, "project") or (self.cause.own_frame if self.cause else None)

    @property
    def frames_from_the_project(self) -> tuple[Frame, ...]:
        """The project's last frame and those below it. All, where none is the project's."""
        own = [at for at, frame in enumerate(self.frames) if frame.owner == "project"]
        return self.frames[own[-1] if own else 0 :]

    @property
    def began_in_a_notebook(self) -> bool:
        return bool(self.frames) and self.frames[0].in_a_notebook

    @property
    def ended_a_script(self) -> bool:
        """It came out of a call at the top of the user's script, where nothing usually catches."""
        if not self.type or not self.frames:
            return False
        first = self.frames[0]
        return (first.owner, first.function) == ("project", "<module>") and not first.in_a_notebook

    def chain(self) -> "Iterator[Failure]":
        """Yield its causes, the first one first, and then itself."""
        if self.cause:
            yield from self.cause.chain()
        yield self


def last_frame(failure: Failure, *owners: Owner) -> Frame | None:
    """Find the innermost frame that belongs to one of `owners`."""
    for frame in reversed(failure.frames):
        if frame.owner in owners:
            return frame
    return None


def make_frame(file: str, line: int | None, function: str | None) -> Frame:
    """Make a frame, telling from its path whose code it is."""
    owner, inside = _owner(re.sub(r"[/\\]+", "/", file))
    module = None
    if inside:
        module = re.sub(r"(/__init__)?\.\w+$", "", inside).replace("/", ".")
        # TensorFlow 1.15 to 2.1 keep their modules in a folder of another name.
        module = re.sub(r"^tensorflow_core\b", "tensorflow", module)
    return Frame(file=file, line=line, function=function, owner=owner, module=module)


def _owner(path: str) -> tuple[Owner, str | None]:
    """Return whose file this is and, for a package's, its path inside site-packages."""
    if installed := _INSTALLED.match(path) or _TORCH_ELSEWHERE.match(path):
        return "package", installed[1]
    if _BUILDING.search(path):
        return "build", None
    if _CELL.match(path) or path.startswith(("<stdin>", "<input>", "<python-input")):
        return "project", None
    if path.startswith("<frozen") or _ZIPPED.match(path):
        return "python", None
    if path.startswith("<") or "/__autograph_generated_" in path or _LAUNCHER.search(path):
        return "unknown", None
    if _FROZEN.match(path):
        return "package", path
    if path.endswith(_COMPILED):  # Cython prints the path that the file had when it was built
        return "unknown", None
    for name in _IN_LIBRARY.findall(path):
        if name in sys.stdlib_module_names or name in ("distutils", "imp"):
            return "python", None
    return "project", None
