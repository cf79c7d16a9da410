"""Which Python's packages a traceback ran through, where that changes how to follow the advice."""

import re

from vmatrix.diagnose.failure import Failure

_BUNDLED = re.compile(r"(?i)(.*[/\\](?:runtime|python_embedd?ed))[/\\]+lib[/\\]+site-packages")
_OF_THE_USER = re.compile(r"(?i)AppData[/\\]+Roaming[/\\]+Python[/\\]|/\.local/lib/python")
_OF_AN_ENVIRONMENT = re.compile(r"(?i)[/\\](?:envs|\.?venv|env|runtime|python_embedd?ed)[/\\]")


def remarks(failure: Failure, *, installs: bool) -> str:
    """Return the sentences to add to the fix of an environment's fault."""
    files = [frame.file for link in failure.chain() for frame in link.frames if frame.package]
    strays = [file for file in files if _OF_THE_USER.search(file)]
    said = ""
    if strays and any(_OF_AN_ENVIRONMENT.search(file) for file in files if file not in strays):
        said += (
            " The traceback mixes this environment's packages with those of your user folder: "
            "first set PYTHONNOUSERSITE=1 to keep those out."
        )
    bundle = next(filter(None, map(_BUNDLED.match, files)), None)
    if bundle and installs:
        said += f" The job ran with a bundled Python: install with the python.exe in {bundle[1]}."
    elif installs and any("custom_nodes" in frame.parts for frame in failure.frames):
        said += " Install with ComfyUI's own Python: in the portable one, python_embeded."
    return said
