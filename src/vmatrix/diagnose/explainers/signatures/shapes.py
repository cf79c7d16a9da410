"""The clue in two sizes that disagree: which setting, or which input, such sizes come from."""

import re

from vmatrix.diagnose.case import Case
from vmatrix.diagnose.explainers.signatures.reading import Instead, Reading
from vmatrix.diagnose.explainers.sizes import of_nearly_one_length
from vmatrix.diagnose.log.lines import flatten
from vmatrix.diagnose.log.scanning import Hit

_FFT_BINS = {129, 201, 257, 401, 513, 641, 1025, 2049}
_MEL_BINS = {40, 64, 80, 100, 128, 160}
_ENCODER_WIDTHS = {256, 768, 1024}
_POSITIONS = {448, 512, 1500, 4096, 5000}
"""The usual lengths of position tables: BERT's, Whisper's, and those of sinusoidal encodings."""
_LAYERS = {
    "in_features": (
        r"multiplied \(\d+x(?P<given>\d{1,9}) and (?P<wanted>\d{1,9})x",
        "after a flatten, pad or cut every clip to the length that it was built for",
    ),
    "in_channels": (
        r"to have (?P<wanted>\d{1,9}) channels, but got (?P<given>\d{1,9})",
        "channels go on the second axis, where unsqueeze(1) adds a single one",
    ),
    "input_size": (
        r"input_size. Expected (?P<wanted>\d{1,9}), got (?P<given>\d{1,9})",
        "features go on the last axis, where transpose(1, 2) puts them",
    ),
    "num_features": (
        r"should contain (?P<given>\d{1,9}) elements not (?P<wanted>\d{1,9})",
        "channels go on the second axis, where transpose(1, 2) puts them",
    ),
    "normalized_shape": (
        r"normalized_shape=\[(?P<wanted>\d{1,9})\].* size ?\[.*?(?P<given>\d{1,9})\]",
        "features go on the last axis, where transpose(1, 2) puts them",
    ),
}
"""By the option that sets a layer's width: its complaint, and how its input is usually mended."""
_TWO_SIZES = (
    r"tensor a \((\d{1,9})\) must match the size of tensor b \((\d{1,9})\)",
    r"tensor \((\d{1,9})\) must match the existing size \((\d{1,9})\)",
    r"Expected (?:size )?(\d{1,9}),? (?:but )?got (?:size )?(\d{1,9})",
    *(pattern for pattern, _ in _LAYERS.values()),
)


def compare(case: Case, hit: Hit) -> Reading:
    """Blame the features' settings only where the two sizes are ones that such settings give."""
    said = flatten(hit.after[:400])
    if swapped := _axes_swapped(said):
        return Reading(holds=True, instead=swapped)
    # The earliest is this message's own: another rank's may follow it.
    matches = filter(None, (re.search(pattern, said) for pattern in _TWO_SIZES))
    found = min(matches, key=lambda match: match.start(), default=None)
    sizes = {int(size) for size in found.groups()} if found else set()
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
    elif near := of_nearly_one_length(*sorted(sizes)):
        problem, fix = near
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
    for option, (pattern, reshaping) in _LAYERS.items():
        if found := re.search(pattern, said):
            wanted, given = found["wanted"], found["given"]
            return (
                f"a layer that was built for a width of {wanted} is given {given}.",
                f"Make its input {wanted} wide, with the settings that the model is for; "
                f"{reshaping}. Or, in a model that is yet to be trained, set that layer's {option} "
                f"to {given}.",
            )
    return None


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
