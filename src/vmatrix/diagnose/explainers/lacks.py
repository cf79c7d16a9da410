"""Read from an exception which name or argument was missing, from whom, and who used it."""

import re
import sys

from msgspec.structs import replace

from vmatrix.diagnose.case import Case
from vmatrix.diagnose.failure import Failure, Frame, Owner, make_frame
from vmatrix.infer import distribution_of
from vmatrix.model import Record

_IMPORT = re.compile(
    r"cannot import name '?(?P<name>\w+)'?(?: from (?:partially initialized module )?"
    r"'(?P<module>[\w.]+)'(?:[^/\\]*\((?P<path>[^()]+\.pyd?|unknown location)\))?)?"
)
_ATTRIBUTE = re.compile(r"module '?(?P<module>[\w.]+)'?(?: from '.*?')? has no attribute '?(\w+)")
_MEMBER = re.compile(r"'(?:[\w.]+\.)?(?P<owner>\w+)' (?:object )?has no attribute '(?P<name>\w+)")
WRONG_CALL = re.compile(
    r"(?P<function>[\w.<>]+)\(\) (?:got an unexpected keyword argument '(?P<keyword>\w+)'"
    r"|got multiple values for|missing \d+ required (?:positional|keyword-only) argument"
    r"|takes (?:from \d+ to )?\d+ positional arguments? but)"
)
_DOTTED = re.compile(r"(?<![\w.])[A-Za-z_]\w*(?:\.\w+)+")
_PASSES_ON = re.compile(r"getattr|_call_impl|wrap|inner(?!_training)|decorat")
_WRAP_OTHERS_CODE = ("torch", "gradio.utils", "click", "hydra", "tenacity", "accelerate", "einops")


class Lack(Record, frozen=True, kw_only=True):
    """What a message says is missing, and from whom."""

    what: str
    """Such as "the name librosa.output"."""
    module: str | None
    """The top-level module that lacks it, where the log shows that."""
    dotted: str | None = None
    """The whole name of the class or function, where the message has only its end."""
    is_own: bool = False
    is_installed_twice: bool = False
    """The script lies in the package's checkout, and imports an installed copy of it."""
    may_be_own: bool = False
    """Only its name, or a folder's, suggests that it is the project's."""
    callee: str | None = None
    """The function or class that refused a call's arguments."""


def read_lack(case: Case, failure: Failure) -> Lack | None:
    """Read an ImportError, an AttributeError or a TypeError. None for any other message."""
    message = " ".join(failure.message.split())
    code = (failure.frames[-1].code if failure.frames else None) or ""
    if found := _IMPORT.search(message):
        in_code = re.match(r"from ([A-Za-z_][\w.]*) import", code)  # Python 3.6 names no module
        module = found["module"] or (in_code[1] if in_code else None)
        what = f"the name {module}.{found['name']}" if module else f"the name {found['name']}"
        return _of_module(case, failure, module, what, found["path"])
    if failure.name == "AttributeError" and (found := _ATTRIBUTE.search(message)):
        return _of_module(case, failure, found[1], f"the name {found[1]}.{found[2]}", None)
    if failure.name == "AttributeError" and (found := _MEMBER.search(message)):
        if found["owner"] == "NoneType":
            return None
        return _of_object(case, failure, found["owner"], f"{found['owner']}.{found['name']}")
    if failure.name == "TypeError" and (found := WRONG_CALL.search(message)):
        function = re.sub(r"\.(__init__|__new__|init|new)$", "", found["function"])
        what = f"{function}() with these arguments"
        if found["keyword"]:
            what = f"the argument {found['keyword']} of {function}()"
        callee = function.partition(".")[0]
        return replace(_of_object(case, failure, callee, what), callee=callee)
    return None


def _of_module(
    case: Case, failure: Failure, module: str | None, what: str, path: str | None
) -> Lack:
    top = module.partition(".")[0] if module else None
    if path and path != "unknown location":
        is_own = make_frame(path, None, None).owner == "project"
        twice = not is_own and _is_deep_in(failure, top)
        return Lack(what=what, module=top, is_own=is_own, is_installed_twice=twice)
    if top is None or top in sys.stdlib_module_names or distribution_of(case.matrix, top):
        return Lack(what=what, module=top)
    if case.surroundings.own_module(top):
        return Lack(what=what, module=top, is_own=True)
    folders = {part for frame in failure.frames if frame.owner == "project" for part in frame.parts}
    return Lack(what=what, module=top, may_be_own=top in folders | case.rules.own_modules)


def _is_deep_in(failure: Failure, top: str | None) -> bool:
    """Say whether the project's line is in a folder that only the package's own checkout has."""
    frame = caller_of(failure, besides=None)
    if frame is None or frame.owner != "project":
        return False
    return frame.parts[-3:-1] in ([top, "bin"], [top, "cli"], [top, top])


def _of_object(case: Case, failure: Failure, name: str, what: str) -> Lack:
    """Tell whose class or function this is: by the line that failed, a row, or a wrapper."""
    code = (failure.frames[-1].code if failure.frames else None) or ""
    aliases = {alias: row.module for row in case.rules.libraries for alias in row.aliases}
    for dotted in _DOTTED.findall(code):
        first, _, rest = dotted.partition(".")
        is_class_call = name in ("__init__", "init") and dotted.rpartition(".")[2][0].isupper()
        module = aliases.get(first, first)
        if (dotted.endswith(f".{name}") or is_class_call) and distribution_of(case.matrix, module):
            # nn and F stand for modules inside torch, so they give only the package.
            whole = None if first in ("nn", "F", "plt") else f"{module}.{rest}"
            return Lack(what=what, module=module, dotted=whole)
    for row in case.rules.libraries:
        for module, names in row.names.items():
            # A project that asks a tensor for something has more often mistaken its type.
            if name in names and (name != "Tensor" or raised_in(failure, "package")):
                return Lack(what=what, module=row.module, dotted=f"{module}.{name}")
    return Lack(what=what, module=_wrapper_of(failure))


def _wrapper_of(failure: Failure) -> str | None:
    """Name the package whose decorator made the call. Most wrap only their own functions."""
    last = failure.frames[-1] if failure.frames else None
    if failure.name != "TypeError" or last is None or last.module is None:
        return None
    if _PASSES_ON.search(last.function or "") and not last.module.startswith(_WRAP_OTHERS_CODE):
        return last.package
    return None


def distribution_at(case: Case, frame: Frame | None) -> str | None:
    """Name the distribution that a frame is in, or else its package. None: it is not installed."""
    if frame is None or frame.module is None:
        return None
    return distribution_of(case.matrix, frame.module) or frame.package


def raised_in(failure: Failure, owner: Owner) -> bool:
    """Say whether the code that used the name is of this kind."""
    frame = caller_of(failure, besides=None)
    return frame is not None and frame.owner == owner


def caller_of(failure: Failure, *, besides: str | None) -> Frame | None:
    """Find the code that used the name, past those that only pass a call or a look-up on."""
    for frame in reversed(failure.frames):
        is_other = frame.package is None or frame.package != besides
        if frame.owner in ("project", "package") and is_other and not _passes_on(frame):
            return frame
    return None


def _passes_on(frame: Frame) -> bool:
    if (frame.module, frame.function) == ("torch.nn.modules.module", "__call__"):
        return True  # _call_impl, in an old torch
    if frame.module == "accelerate.utils.operations" and "(*args, **kwargs)" in (frame.code or ""):
        return True  # round a model's forward, in mixed precision
    return frame.owner == "package" and bool(_PASSES_ON.search(frame.function or ""))
