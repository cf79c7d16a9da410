"""Messages that take a comparison to settle. A signature asks for one by name, with `clue`."""

import re
from collections.abc import Callable

from vmatrix.diagnose.case import Case
from vmatrix.diagnose.explainers.signatures import gpus, releases, shapes
from vmatrix.diagnose.explainers.signatures.reading import Instead, Reading
from vmatrix.diagnose.failure import make_frame
from vmatrix.diagnose.findings import Remedy
from vmatrix.diagnose.log.lines import flatten
from vmatrix.diagnose.log.scanning import Hit
from vmatrix.diagnose.rules import Clue

_NUMPY_WITH_API = {"0xe": "1.20", "0xf": "1.22", "0x10": "1.23", "0x11": "1.25", "0x12": "2.0"}
"""The first release with each version of its C API, from numpyconfig.h of numpy 2.4.6."""
_TWO_OPENMPS = Instead(
    problem="Compiled code crashed, so Python printed no error. On a Mac, most often torch and "
    "another package, such as faiss or ctranslate2, each brought an OpenMP library.",
    fix="Set OMP_NUM_THREADS=1. To keep the threads, take both packages from conda-forge.",
    remedy=Remedy(env={"OMP_NUM_THREADS": "1"}),
    undecided="If it still crashes, PYTHONFAULTHANDLER=1 shows the line.",
)


def read_clue(case: Case, hit: Hit) -> Reading:
    """Make the comparison that the hit's signature asks for."""
    clue = hit.rule.signature.clue
    if not clue:
        return Reading(holds=True)
    return _READERS[clue](case, hit)


def _crash(case: Case, hit: Hit) -> Reading:
    """Read where a native crash happened, if faulthandler printed the stack."""
    text = flatten(hit.before + hit.after)
    stack = r"(?:Current thread \S+|Stack)(?: \[.{0,40}?\])? \(most recent call first\): "
    found = re.search(stack + r'File "([^"]{1,500})", line (\d{1,7}) in (\S+)', text)
    if not found:
        system = case.context.machine.os
        if system == "macos" or (system is None and hit.line.startswith("zsh:")):  # a Mac's shell
            return Reading(holds=True, instead=_TWO_OPENMPS)
        return Reading(holds=True, settles=False)
    frame = make_frame(found[1], int(found[2]), found[3])
    signature = hit.rule.signature
    place = f"{frame.module or frame.file}:{frame.line}, in {frame.function}"
    fix = signature.fix or ""
    if frame.package and frame.package != "torch":
        fix = f"Reinstall {frame.package}, or try another release of it. {fix}"
    instead = Instead(
        problem=f"{signature.problem} It was called from {place}.", fix=fix, remedy=Remedy()
    )
    return Reading(holds=True, instead=instead)


def _numpy(case: Case, hit: Hit) -> Reading:
    """Read which numpy a package wants. Beside numpy 1, it was built for a newer one."""
    if asked := _numpy_for_numba(hit) or _numpy_for_api(hit):
        return Reading(holds=True, instead=asked)
    version = case.context.installed.numpy
    if not version or not version.startswith("1."):
        return Reading(holds=True)
    instead = Instead(
        problem=f"A compiled package was built for a newer numpy than the installed {version}.",
        fix="Take an older release of the package that the traceback ends in, or a newer numpy. "
        "If it was built from source, build it again with --no-build-isolation and no cache.",
    )
    return Reading(holds=True, instead=instead)


def _numpy_for_numba(hit: Hit) -> Instead | None:
    newest = re.search(r"needs NumPy (\d)\.(\d{1,2}) or less", flatten(hit.after[:200]))
    if newest is None:
        return None
    requirement = f"numpy<{newest[1]}.{int(newest[2]) + 1}"
    return Instead(
        problem=hit.rule.signature.problem or "",
        fix=f"Install {requirement}. If the project needs this numpy, update numba instead.",
        remedy=Remedy(install=(requirement,)),
    )


def _numpy_for_api(hit: Hit) -> Instead | None:
    wanted = re.search(r"against API version (0x\w+) but", flatten(hit.before + hit.after))
    floor = _NUMPY_WITH_API.get(wanted[1]) if wanted else None
    if floor is None:
        return None
    requirement = f"numpy>={floor},<2" if floor.startswith("1.") else f"numpy>={floor}"
    return Instead(
        problem=f"A compiled package was built for numpy {floor}, and an older one is installed.",
        fix=f"Install {requirement}. If the project needs the older one, take an older release "
        "of the package that the traceback ends in.",
        remedy=Remedy(install=(requirement,)),
    )


_READERS: dict[Clue, Callable[[Case, Hit], Reading]] = {
    "kernels": gpus.kernels,
    "device": gpus.device,
    "gpu": gpus.unseen,
    "idle-gpu": gpus.idle_gpu,
    "driver": gpus.driver,
    "floor": releases.floor,
    "index": releases.index,
    "shapes": shapes.compare,
    "crash": _crash,
    "numpy": _numpy,
}
