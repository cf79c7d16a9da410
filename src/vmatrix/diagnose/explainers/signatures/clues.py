"""Messages that take a comparison to settle. A signature asks for one by name, with `clue`."""

import re
from collections.abc import Callable

from vmatrix.diagnose.case import Case
from vmatrix.diagnose.explainers.signatures import gpus, releases
from vmatrix.diagnose.explainers.signatures.reading import Instead, Reading
from vmatrix.diagnose.failure import make_frame
from vmatrix.diagnose.findings import Remedy
from vmatrix.diagnose.log.lines import flatten
from vmatrix.diagnose.log.scanning import Hit
from vmatrix.diagnose.rules import Clue

_FFT_BINS = {129, 201, 257, 401, 513, 641, 1025, 2049}
_MEL_BINS = {40, 64, 80, 100, 128, 160}
_ENCODER_WIDTHS = {256, 768, 1024}
_POSITIONS = {448, 512, 1500, 4096, 5000}
"""The usual lengths of position tables: BERT's, Whisper's, and those of sinusoidal encodings."""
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


def _shapes(case: Case, hit: Hit) -> Reading:
    """Blame the features' settings only where the two sizes are ones that such settings give."""
    said = flatten(hit.after[:400])
    if swapped := _axes_swapped(said):
        return Reading(holds=True, instead=swapped)
    found = re.search(
        r"tensor a \((\d{1,9})\) must match the size of tensor b \((\d{1,9})\)"
        r"|tensor \((\d{1,9})\) must match the existing size \((\d{1,9})\)"
        r"|to have (\d{1,9}) channels, but got (\d{1,9})"
        r"|Expected (?:size )?(\d{1,9}),? (?:but )?got (?:size )?(\d{1,9})"
        r"|multiplied \(\d+x(\d{1,9}) and (\d{1,9})x"
        r"|should contain (\d{1,9}) elements not (\d{1,9})"
        r"|normalized_shape=\[(\d{1,9})\].* size ?\[.*?(\d{1,9})\]",
        said,
    )
    sizes = {int(size) for size in found.groups() if size} if found else set()
    if len(sizes) != 2:
        return Reading(holds=True)
    again = "Delete any cached features, and preprocess with the settings that training uses."
    pair = " and ".join(map(str, sorted(sizes)))
    if sizes <= _FFT_BINS or (sizes & _FFT_BINS and sizes & _MEL_BINS):
        problem, fix = f"{pair} are the bins of spectrograms made with different settings.", again
    elif sizes <= _MEL_BINS and sizes & {80, 100}:
        problem = f"{pair} look like different numbers of mel bins."
        fix = f"Set the features to the number of mel bins that the model takes. {again}"
    elif sizes <= _ENCODER_WIDTHS:
        problem = f"{pair} look like the widths of different encoders, or versions of a model."
        fix = (
            "Choose the model's own version, or set its input width to the encoder's. Then delete "
            "the cached features and make them again."
        )
    elif min(sizes) in _POSITIONS and max(sizes) not in _POSITIONS:
        problem = f"a sequence of {max(sizes)} is longer than the model's {min(sizes)} positions."
        fix = "Split the text or the clip, and take the longest items out of the dataset."
    elif min(sizes) == 0:
        problem = "one is empty, so a clip or a text gave no frames or tokens."
        fix = "Take out empty, silent and very short items. In fp16, try fp32: NaN can do this too."
    elif sizes == {1, 2}:
        problem, fix = "2 against 1 looks like stereo audio.", "Convert the clips to mono."
    elif layer := _layer_given_another_width(said):
        problem, fix = layer
        if case.context.is_inference:
            fix = f"{hit.rule.signature.inference} If the model is your own: {fix}"
    elif "mask" in flatten(hit.before[-200:]).rpartition(", line ")[2]:  # the last line of code
        problem = "the line applies a mask, whose axes may not line up with the other tensor's."
        fix = (
            "Print both shapes at that line, and give the mask the axes that it lacks: attention "
            "takes mask[:, None, None, :]. If the two are lengths, make the mask from the lengths "
            "at that layer, and the prepared data with the settings that training uses."
        )
    elif case.context.is_inference:
        return Reading(holds=True)
    else:
        problem = (
            f"if {pair} are lengths, two things about one clip differ in length, such as its "
            "phonemes and their durations, or its pitch and its frames."
        )
        fix = (
            f"{hit.rule.signature.fix} In a vocoder, make the hop size the product of the "
            "upsampling rates. If they come from prepared data, delete that and make it again, "
            "with the symbols and the settings that training uses."
        )
    instead = Instead(problem=f"Two tensors disagree in size: {problem}", fix=fix)
    return Reading(holds=True, instead=instead)


def _layer_given_another_width(said: str) -> tuple[str, str] | None:
    """Say what a layer was built for and what it got, and how to bring the two together."""
    if found := re.search(r"multiplied \(\d+x(\d+) and (\d+)x", said):
        given, wanted, option = found[1], found[2], "in_features"
        other = "after a flatten, pad or cut every clip to the length that it was built for"
    elif found := re.search(r"to have (\d+) channels, but got (\d+)", said):
        given, wanted, option = found[2], found[1], "in_channels"
        other = "channels go on the second axis, where unsqueeze(1) adds a single one"
    elif found := re.search(r"input_size. Expected (\d+), got (\d+)", said):
        given, wanted, option = found[2], found[1], "input_size"
        other = "features go on the last axis, where transpose(1, 2) puts them"
    elif found := re.search(r"should contain (\d+) elements not (\d+)", said):
        given, wanted, option = found[1], found[2], "num_features"
        other = "channels go on the second axis, where transpose(1, 2) puts them"
    elif found := re.search(r"normalized_shape=\[(\d+)\].* size ?\[.*?(\d+)\]", said):
        given, wanted, option = found[2], found[1], "normalized_shape"
        other = "features go on the last axis, where transpose(1, 2) puts them"
    else:
        return None
    return (
        f"a layer that was built for a width of {wanted} is given {given}.",
        f"Make its input {wanted} wide, with the settings that the model is for; {other}. Or, in a "
        f"model that is yet to be trained, set that layer's {option} to {given}.",
    )


def _axes_swapped(said: str) -> Instead | None:
    """Recognise a convolution's input that has the channels it wants on its last axis."""
    found = re.search(r"expected input\[((?:\d+, ){1,2}(\d+))\] to have (\d+) channels", said)
    if not found or found[2] != found[3] or found[3] == "1":
        return None
    return Instead(
        problem=f"The input [{found[1]}] has its {found[3]} channels last, and the convolution "
        "takes them before the frames: two axes are swapped.",
        fix="Transpose it with .transpose(-1, -2) before the model, or save the features as "
        "(channels, frames).",
    )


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
    "shapes": _shapes,
    "crash": _crash,
    "numpy": _numpy,
}
