"""A value that is None or was never set, and which value that is."""

import re
import sys

from vmatrix.diagnose.explainers.own_code.fault import Fault, Site

_A_MODEL = re.compile(
    r"(?i)(^|_)models?$|^net_?[gd]?$|^(hps|cpt|tgt_sr|vc|vocoder|tokenizer|pipe(line)?|synthesizer|tts)$"
)
_OF_A_MODEL = re.compile(
    r"(?i)^(infer\w*|pipeline|generate|eval|synthesize|tts\w*|transcribe|model|load_?model)$"
)
_HELPER_MODEL = re.compile(r"(?i)hubert|contentvec|(?<![a-z])bert(?!.vits)|rmvpe|vocoder|wav2vec")
_ALIASES = {
    "np": "import numpy as np",
    "nn": "from torch import nn",
    "F": "import torch.nn.functional as F",
    "sf": "import soundfile as sf",
    "gr": "import gradio as gr",
    "pd": "import pandas as pd",
    "plt": "import matplotlib.pyplot as plt",
    "Path": "from pathlib import Path",
    "Optional": "from typing import Optional",
    "librosa": "import librosa",
    "torchaudio": "import torchaudio",
    "torch": "import torch",
    "tf": "import tensorflow as tf",
    "sns": "import seaborn as sns",
    "ipd": "import IPython.display as ipd",
    "tqdm": "from tqdm import tqdm",
    "DataLoader": "from torch.utils.data import DataLoader",
    "load_dataset": "from datasets import load_dataset",
    "train_test_split": "from sklearn.model_selection import train_test_split",
}
PYTHONS_WORDS = {"true": "True", "false": "False", "none": "None", "null": "None"}
_A_CELL = r"""\b(?:row|example|sample|batch|item|record)\[["'](\w+)["']\]"""
_STARTS_A_PROGRAM = re.compile(r"\bsubprocess\.|\bPopen\(")
_OR_A_PROGRAM = (
    "It may instead be the path of a program that is not installed, such as ffmpeg. The whole "
    "traceback then ends in subprocess.py."
)
_LOAD_IT = (
    "Download all the model's files, choose the model (in a web UI, refresh the list and pick it "
    "again) and load it before this step, or turn off the option that needs it. If loading "
    "printed an error, mend that one. A gated model, such as pyannote's, loads only with a token "
    "whose account has accepted its terms."
)


def is_none(site: Site) -> Fault | None:
    is_about_none = re.search(r"NoneType|^Invalid file: None", site.message)
    if not is_about_none or site.name not in ("AttributeError", "TypeError"):
        return None
    member = re.search(r"has no attribute '(\w+)'", site.message)
    value = _none_in(site, member[1] if member else None)
    is_a_path = value and re.search(r"(path|file|dir)$", value)
    is_no_path = re.search(r"PathLike|Invalid file|path should be", site.message)
    if is_no_path and (_STARTS_A_PROGRAM.search(site.code) or _is_in_subprocess(site)):
        return Fault(
            cause="program-missing",
            problem="A word of a command is None: most often the path of a program, such as "
            "ffmpeg, that was looked for on PATH and not found.",
            fix=f"Install the program that {site.where} starts, and open a new terminal. If it is "
            "there, give each file that the command takes.",
        )
    if is_a_path or is_no_path:
        return Fault(
            cause="value-missing",
            problem="A file's path is None: no model, clip or folder was chosen, or the option or "
            "variable that names it is not set.",
            fix="Choose or upload every file that the step takes, such as the reference clip, and "
            "wait for each upload to end; in code or on a command line, pass each path, the "
            f"model's and the configuration's too. See {site.where} for which one it is.",
            undecided=None if site.frame else _OR_A_PROGRAM,
        )
    if (value and _A_MODEL.search(value.rpartition(".")[2])) or (
        member and _OF_A_MODEL.match(member[1])
    ):
        return not_loaded(f"{value or 'The model'} is None", site)
    if member and member[1] in ("lower", "endswith", "startswith") and value and "name" in value:
        return not_loaded(f"{value} is None", site)
    if member and member[1] in ("group", "groups"):
        return Fault(
            cause="value-missing",
            problem="A name or a text does not have the form that the code's pattern looks for.",
            fix=f"If the pattern at {site.where} is matched against a file's name, name the files "
            "as the project's examples do. If against a program's output, update the project.",
            sure=False,
        )
    if "NoneType.__format__" in site.message and site.frame:
        return Fault(
            cause="value-missing",
            problem="A value that is formatted as a number is None, as .get() gives for a key "
            "that only some steps log.",
            fix=f"At {site.where}, format it only where it is not None; or have the function that "
            "makes it return it.",
        )
    method = member[1] if member else ""
    if hasattr(str, method) and (column := re.search(rf"{_A_CELL}\.{method}\b", site.code)):
        return Fault(
            cause="file-list-malformed",
            problem=f"One row of the dataset has no {column[1]}: an empty cell is read as None.",
            fix=f"Fill in the rows whose {column[1]} is empty, or take them out.",
        )
    if not site.frame:
        return None
    return Fault(
        cause="value-missing",
        problem=f"{value or 'A value'} is None where the project needs one: an input was left "
        "empty, or an earlier step, such as loading the model or the audio, failed.",
        fix="Mend any error above this one, choose the model and every input again, and update "
        f"the project. {site.where} shows which value it is.",
        sure=False,
        vague=True,
    )


def _is_in_subprocess(site: Site) -> bool:
    return any(frame.parts[-1:] == ["subprocess.py"] for frame in site.failure.frames)


def _none_in(site: Site, member: str | None) -> str | None:
    """Name the expression that was None, where the line has only one that can be."""
    if member:
        pattern = rf"([A-Za-z_][\w.]*)\.{member}\b"
    elif "subscriptable" in site.message:
        pattern = r"([A-Za-z_][\w.]*)\["
    elif "callable" in site.message:
        pattern = r"([A-Za-z_][\w.]*)\("
    else:
        return None
    names = set(re.findall(pattern, site.code))
    return names.pop() if len(names) == 1 else None


def not_loaded(sign: str, site: Site) -> Fault:
    """Explain a model that is not there, and name it if it is one that others are built on."""
    file = site.frame.parts[-1] if site.frame and site.frame.parts else ""
    if helper := _HELPER_MODEL.search(f"{sign} {file} {site.function}"):
        return Fault(
            cause="value-missing",
            problem=f"{sign}, so the pretrained {helper[0]} model, which is a download of its own, "
            "is not loaded.",
            fix=f"Download the {helper[0]} model into the folder that the project's README names, "
            "and start again. If loading printed an error, mend that one.",
        )
    return Fault(
        cause="value-missing",
        problem=f"{sign}, so no model is loaded: none was chosen, or loading it failed.",
        fix=_LOAD_IT,
    )


def model_never_set(site: Site) -> Fault | None:
    """Recognise an object that lacks the attribute in which loading would have put a model."""
    missing = site.says("AttributeError", r"^'[A-Z]\w*' object has no attribute '(\w+)'")
    if not missing or not _A_MODEL.search(missing[1]):
        return None
    is_a_method = f"{missing[1]}(" in site.code or re.match(r"(load|get|init)_", missing[1])
    is_being_made = any(frame.function == "__init__" for frame in site.failure.frames[-2:])
    if is_a_method or is_being_made or not (site.frame or "_" in missing[1]):
        return None
    return not_loaded(f"{missing[1]} was never set", site)


def never_set(site: Site) -> Fault | None:
    missing = site.says("AttributeError", r"object has no attribute '(\w+)'")
    if missing and re.search(rf"self\.{missing[1]}\b(?!\()", site.code):
        return Fault(
            cause="value-missing",
            problem=f"self.{missing[1]} was never set: the step that loads it failed or was not "
            "called, or the class that should set it is of another version.",
            fix="If an error stands above this one, mend that and check the model's files. "
            "Otherwise update the project and install the versions that it pins; or set it before "
            f"{site.where}.",
        )
    if missing and re.fullmatch(r"[a-z]\w*[a-z]_", missing[1]) and _is_read(site, missing[1]):
        return Fault(
            cause="value-missing",
            problem=f"The estimator has no {missing[1]} yet: only fit() sets such an attribute.",
            fix=f"Call fit() on that very object before {site.where}, or load one that was saved "
            "after it. If it was fitted, see what its release names that attribute.",
        )
    local = site.says("UnboundLocalError", r"variable '(\w+)'")
    local = local or site.says("NameError", r"free variable '(\w+)'")
    if local and site.code.startswith("del "):
        return not_loaded(f"The clean-up found {local[1]} unset", site)
    if local and local[1] in (*_ALIASES, "os", "sys", "json", "re"):
        line = import_of(local[1])
        return Fault(
            cause="project-bug",
            problem=f"The function imports or sets {local[1]} further down, which hides the "
            "file's own import.",
            fix=f"Update the project, or move `{line}` out of the function to the top of the file.",
        )
    is_prepared = site.mentions(r"preprocess") and site.mentions(r"len\(|stats|mean")
    if local and (is_prepared or local[1] in ("f0", "pitch", "energy")):
        return Fault(
            cause="dataset-incomplete",
            problem=f"{local[1]} is set only for a clip whose files are all there, and the "
            "preparation met one that lacks a file, such as its alignment or its transcript.",
            fix=f"Put those files in the folders, and under the names, that the lines above "
            f"{site.where} look for; or pass over such a clip there with `continue`.",
        )
    if local:
        return Fault(
            cause="project-bug",
            problem=f"{local[1]} is set only in a branch that did not run: a setting has a value "
            "that no branch handles, a loop had no items, or a step before it failed.",
            fix="Update the project, put any setting that you changed back to its default (with "
            f"several GPUs, try one), and mend any error above this one. Or, above {site.where}, "
            f"give {local[1]} a value in every branch.",
        )
    if name := site.says("NameError", r"name '(\w+)' is not defined"):
        return _undefined(site, name[1])
    return None


def _is_read(site: Site, attribute: str) -> bool:
    """Tell an attribute from a method, such as one of torch's that work in place."""
    return f".{attribute}" in site.code and f".{attribute}(" not in site.code


def import_of(name: str) -> str | None:
    """Give the line that usually imports a name."""
    return f"import {name}" if name in sys.stdlib_module_names else _ALIASES.get(name)


def _undefined(site: Site, name: str) -> Fault | None:
    if site.frame and (word := PYTHONS_WORDS.get(name)):
        return Fault(
            cause="project-bug",
            problem=f"Python has no {name}: its word is {word}.",
            fix=f"Write {word} at {site.where}.",
        )
    if name == "self" and site.frame:
        return Fault(
            cause="project-bug",
            problem="self is used outside a method.",
            fix=f"At {site.where}, name the object in its place; or indent the line into its "
            "method, and give that the parameter self.",
        )
    if site.frame and site.frame.in_a_notebook:
        line = import_of(name)
        step = f"add `{line}`" if line else f"correct its spelling, or import or set {name}"
        return Fault(
            cause="project-bug",
            problem=f"No cell that has run in this session sets or imports {name}.",
            fix="Run the cells above this one again, in order, and mend the first that fails: a "
            f"restart forgets every name. If none of them has it, {step} before {site.where}.",
        )
    if name.islower() and _A_MODEL.search(name):
        return not_loaded(f"{name} was never set", site)
    if not site.frame:
        return None
    if name in ("exit", "quit"):
        return Fault(
            cause="project-bug",
            problem=f"The program was giving up over an earlier fault, and a frozen or embedded "
            f"Python has no {name}().",
            fix=f"Mend what it printed above this, or what is checked just before {site.where}, "
            "such as a model's path. Call sys.exit() there.",
        )
    if line := import_of(name):
        return Fault(
            cause="project-bug",
            problem=f"The file uses {name} without importing it.",
            fix=f"Add `{line}` at the top of the file ({site.where}), or update the project. If "
            "that line is there inside a try, run it alone to see why it fails.",
        )
    return Fault(
        cause="project-bug",
        problem=f"The project uses {name}, which it never set or imported.",
        fix=f"Update the project, and mend any error above this one, as an import or a step that "
        f"failed leaves names unset. Or at {site.where}, write the name that the code round it "
        f"uses, or define or import {name} first.",
    )


def variable_unset(site: Site) -> Fault | None:
    frames = site.failure.frames
    if site.name != "KeyError" or not frames:
        return None
    if frames[-1].parts[-1:] not in (["os.py"], ["<frozen os>"]):
        return None
    return Fault(
        cause="variable-unset",
        problem=f"The code reads the environment variable {site.message[:60]}, which is not set.",
        fix="Set it, or start the step through the launcher or web UI that sets it.",
    )


def of_another_type(site: Site) -> Fault | None:
    if site.says(
        "TypeError", r"float\d*'.*interpreted as an integer|unexpected type '(numpy.)?float"
    ):
        return Fault(
            cause="project-bug",
            problem="A float is given where a whole number is needed. Older releases of Python "
            "and numpy let that pass.",
            fix=f"At {site.where}, put int() round that argument or divide with //. If it is a "
            "setting, write it without a decimal point.",
        )
    if site.says(
        "TypeError", r"supported between instances of ('str' and '(fl|in)|'(float|int)' and 'str')"
    ):
        return Fault(
            cause="config-mismatch",
            problem="A setting that should be a number arrived as text.",
            fix="Write it without quotes; YAML reads 1e-4 as text, and 1.0e-4 as a number. Or "
            "convert it with float() where it is read.",
        )
    if site.says("TypeError", r"PathLike object, not '?(int|float|bool)\b") and site.frame:
        return Fault(
            cause="project-bug",
            problem="A number is given where a path or a command's argument, which is text, goes.",
            fix=f"At {site.where}, put str() round it; or update the project.",
        )
    if site.says("TypeError", r"swith first arg must be str or a tuple of str, not"):
        return Fault(
            cause="project-bug",
            problem="startswith or endswith is given a list, and takes only a text or a tuple.",
            fix=f"At {site.where}, put tuple() round that argument; or update the project.",
        )
    if found := site.says("TypeError", r"Object of type '?(\w+)'? is not JSON serializable"):
        return Fault(
            cause="project-bug",
            problem=f"The code writes a {found[1]} as JSON, which has no such type.",
            fix=f"Convert it at {site.where}: .item() or .tolist() for numbers, str() for a path.",
        )
    return None
