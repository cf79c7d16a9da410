"""Where a missing file of each kind usually comes from."""

import re

from vmatrix.diagnose.explainers.places import Advice, by_folder
from vmatrix.diagnose.failure import Failure

_MODEL = (
    ".pth",
    ".pt",
    ".ckpt",
    ".safetensors",
    ".onnx",
    ".bin",
    ".index",
    ".model",
    ".tar",
    ".th",
)
_AUDIO = (".wav", ".flac", ".mp3", ".ogg", ".m4a", ".opus")
_ARCHIVES = (".zip", ".tar.gz", ".tgz", ".tar.bz2", ".7z", ".rar")
_MADE_BY_A_STEP = (
    ".npy",
    ".npz",
    ".txt",
    ".csv",
    ".tsv",
    ".list",
    ".scp",
    ".pkl",
    ".lab",
    ".arrow",
)
_FEATURES = re.compile(r"\.(spec|bert|soft|f0|vol|mel|wav(\.\w+)?)\.pt$")
_MANIFEST = re.compile(r"(^|[/\\_])(train|valid|val|dev|test|manifest)\.json$|\.jsonl(\.gz)?$")
_SETTINGS = (".json", ".yaml", ".yml", ".toml")
_SCRIPT = (".py", ".sh", ".bat")


def by_kind(failure: Failure, path: str | None) -> Advice:
    """Advise on a missing path by its ending or its folder."""
    name = (path or "").lower()
    if failure.name == "IsADirectoryError":
        return Advice(
            problem=f"{path or 'The path'} is a folder, where a file is expected.",
            fix="Give the file's own path. If a name was left empty, fill it in; if the code came "
            "upon this folder among the clips, move it out. A checkpoint that was unzipped has to "
            "be downloaded again, and left as it is.",
        )
    if re.search(r"(^|[/\\])(\[\]|None)$", path or "") or failure.message.endswith("''"):
        return Advice(
            problem="An empty choice was used as a file's name.",
            fix="Give the option or the setting that names this file, such as --config. In a web "
            "UI, put a model or a file where the project looks for it, and choose it first.",
        )
    if name.endswith(_SCRIPT):
        return Advice(
            cause="checkout-incomplete",
            problem=f"There is no script {path}.",
            fix="Change to the project's folder, and check the script's name against its README. "
            "If the clone failed or is of another version, clone it again; if the project's own "
            "setup writes that script, run the setup.",
        )
    if name.endswith(_MODEL) and not _FEATURES.search(name):
        return Advice(
            cause="model-file-missing",
            problem=f"The model file {path} does not exist.",
            fix="Download the pretrained model to that path, as the project's README says. If "
            "training was to write it, train until a checkpoint is saved, or give one that exists.",
        )
    if name.endswith(_ARCHIVES):
        return Advice(
            problem=f"The archive {path} does not exist.",
            fix="If it is your dataset, upload it and put its own name and folder in place of the "
            "example's. If a step downloads it, run that again and mend its error.",
        )
    if name.endswith(_AUDIO):
        return Advice(
            problem=f"The clip {path} does not exist.",
            fix="Put it there, or correct the path in the file list or the settings. If an earlier "
            "step was to write it, run that again and mend its error; if it comes with the "
            "project, restore it from the download.",
        )
    if re.search(r"requirements[\w.-]*\.txt$|(^|[/\\])(setup\.cfg|pyproject\.toml)$", name):
        return Advice(
            problem=f"There is no {path} here.",
            fix="Change to the project's folder. If it is not there either, the instructions are "
            "for another version: use the file that this checkout has.",
        )
    if re.search(r"(^|[/\\])\.env$", name):
        return Advice(
            problem=f"{path}, which holds the project's variables, does not exist.",
            fix="Copy the project's example, such as .env.example, to that name and fill it in.",
        )
    is_a_manifest = _MANIFEST.search(name) and not re.search("conf|hparams", name)
    if name.endswith(_MADE_BY_A_STEP) or _FEATURES.search(name) or is_a_manifest:
        return Advice(
            problem=f"{path} does not exist.",
            fix="Such a file comes with the dataset, or is written by an earlier step that was "
            "skipped or failed. Correct the dataset's path; or delete what an earlier run left "
            "half written, run the data preparation again and mend its error.",
        )
    if path and (advice := by_folder(path)):
        return advice
    if name.endswith(_SETTINGS):
        return Advice(
            problem=f"The settings file {path} does not exist.",
            fix="Put the configuration that came with the model beside it, or choose the model "
            "again and give that file's path. If preprocessing writes it, run that step first; "
            "if it is the project's own, restore it from the repository.",
        )
    if not path and (advice := _unnamed(failure)):
        return advice
    return Advice(
        problem=f"{path or 'A file that this line opens'} does not exist.",
        fix="Compare its name and its folder with what is there, and correct the path. Or run the "
        "step that makes it (the clone, the download or the preparation) again, and mend the error "
        "that it prints. If the project chose that path itself, update the project.",
    )


def _unnamed(failure: Failure) -> Advice | None:
    """Say what the rest of the log shows of a file that the message does not name."""
    if any(frame.module == "torch.serialization" for frame in failure.frames):
        return Advice(
            cause="model-file-missing",
            problem="The checkpoint that this line loads does not exist.",
            fix="Download the pretrained models to where the project's README says, or correct "
            "that path. The end of the message, which this log lacks, names the file.",
        )
    if setting := re.search(r"full_key: ([\w.]+)", failure.message):
        return Advice(
            problem=f"A file that the settings under {setting[1]} name does not exist.",
            fix=f"Correct the paths under {setting[1]}. Make them absolute, as Hydra may change "
            "the working folder.",
        )
    if not failure.frames:
        return Advice(
            problem="A file or a program does not exist, and the message does not name it.",
            fix="Give each input as the full path of a file on this machine, with its ending and "
            "without quotes (for a container, its path inside a mounted folder). Check that the "
            "programs which the project starts, such as ffmpeg, are on PATH.",
            undecided="The whole traceback shows which: it ends in subprocess.py for a program.",
        )
    return None
