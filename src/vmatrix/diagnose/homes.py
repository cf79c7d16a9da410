"""Whose code and whose Python a traceback ran through, where that changes how to follow advice."""

import re

from vmatrix.diagnose.failure import Failure, Frame

_BUNDLED = re.compile(r"(?i)(.*[/\\](?:runtime|python_embedd?ed))[/\\]+lib[/\\]+site-packages")
_ENVIRONMENT = re.compile(r"(?i)(.*[/\\](?:envs[/\\]+[^/\\]+|\.?venv|env))[/\\]+lib[/\\]")
_FROZEN = re.compile(r"Failed to execute script|\[PYI-\d")
_OF_THE_USER = re.compile(r"(?i)AppData[/\\]+Roaming[/\\]+Python[/\\]|/\.local/lib/python")
_OF_AN_ENVIRONMENT = re.compile(
    r"(?i)[/\\](?:envs|\.?venv|\.conda|env|runtime|python_embedd?ed)[/\\]"
)
_WAYS_ROUND = {
    "device-mismatch": "run that step on the CPU",
    "tensor-to-numpy": "run that step on the CPU",
    "dtype-mismatch": "run it in fp32",
    "view-not-contiguous": None,
    "autograd-misused": None,
    "pin-memory-expanded-tensor": None,
}
"""The causes whose fix is an edit, each with what spares the edit."""
_ONLY_COMPUTE = (
    "torch",
    "numpy",
    "einops",
    "apex",
    "scipy",
    "librosa",
    "matplotlib",
    "keras",
    "tensorflow",
    "pandas",
    "sklearn",
    "six",  # old TensorFlow raises through it
)


def remarks(failure: Failure, log: str, *, installs: bool) -> str:
    """Return the sentences to add to the fix of an environment's fault."""
    frames = [frame for link in failure.chain() for frame in link.frames]
    files = [frame.file for frame in frames if frame.owner in ("package", "python")]
    strays = [file for file in files if _OF_THE_USER.search(file)]
    said = ""
    if strays and any(_OF_AN_ENVIRONMENT.search(file) for file in files if file not in strays):
        said += (
            " The traceback mixes this environment's packages with those of your user folder: "
            "first set PYTHONNOUSERSITE=1 to keep those out."
        )
    bundle = next(filter(None, map(_BUNDLED.match, files)), None)
    environment = next(filter(None, map(_ENVIRONMENT.match, files)), None)
    if _FROZEN.search(log):
        said += " The packages inside a frozen program cannot be changed: take its newest release."
    elif bundle and installs:
        said += f" The job ran with a bundled Python: install with the python.exe in {bundle[1]}."
    elif installs and any("custom_nodes" in frame.parts for frame in frames):
        said += " Install with ComfyUI's own Python: in the portable one, python_embeded."
    elif installs and "uv run" in log:
        said += " Under uv run, add it with uv add, or sync the extra that has it: uv sync --extra."
    elif installs and environment:
        said += f" The job ran in {environment[1]}: activate that first."
    return said


def for_its_owner(cause: str, fix: str, failure: Failure | None) -> str:
    """Say where a fix that is an edit goes, and what to do where the code is someone else's."""
    if cause not in _WAYS_ROUND:
        return fix
    way_round = f", or {_WAYS_ROUND[cause]}" if _WAYS_ROUND[cause] else ""
    frame = _last_to_compute(failure) if failure else None
    if frame and frame.package:
        return (
            f"The line is in the installed {frame.package}: update that, or install the versions "
            f"of it and of torch that the project pins{way_round}. If your own code hands it the "
            f"tensor, mend that: {fix}"
        )
    if frame and frame.where not in fix:
        fix = f"At {frame.where}: {fix}"
    return f"{fix} If the code is not yours, update the project{way_round}."


def _last_to_compute(failure: Failure) -> Frame | None:
    """Find the line that gave torch, numpy or the like its tensors. None in a backward pass."""
    if any(frame.function == "backward" for frame in failure.frames):
        return None
    # A package that checks its input and refuses it is not the one to change.
    checks = [frame.package for frame in failure.frames[-1:] if frame.is_a_check and frame.package]
    for frame in reversed(failure.frames):
        is_passed_over = frame.package in (*_ONLY_COMPUTE, *checks)
        if frame.owner in ("project", "package") and not is_passed_over:
            return frame
    return None
