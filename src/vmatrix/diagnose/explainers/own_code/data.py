"""The exceptions that a dataset, a text, a checkpoint or a settings file ends in."""

import re

from vmatrix.diagnose.explainers.own_code.fault import PREPARE_AGAIN, Fault, Site

_SETTINGS = (
    r"^'(?:[\w.]+\.)?(?:(?!_)\w*(?:HParams|Namespace|Config|AttrDict|Args)|Munch|Dict)' "
    r".*has no attribute '([\w-]+)'"
)
# A choice among names, a type, a tensor's property, or a setting that is left out.
_NOT_OF_FILES = re.compile(
    r"assert (\S+ in [\w.(\[{]|isinstance\(|hasattr\(|[\w.]+\.is_\w+|\S+ is (not )?None)"
)
_LOADS_DATA = r"data_?(utils|set|loader|module)|sampler|bucket|collate|filelist|formatter"
_READS_TEXT = r"symbol|phone|cleaner|to_sequence|tokeniz|g2p|vocab|_to_id|2idx?\b|\btext\b"
_READS_CHECKPOINT = r"checkpoint|ckpt|\bcpt\b|state_dict|load_model|get_vc|weights"
_READS_SETTINGS = r"(\b|_)(cfg|hps|conf|params|args)\w*(\[|\.get)|load_config|hparams"
_CHECKPOINT_KEY = (
    r"^'(state_dict|model|config|weight|generator|optimizer|iteration|ema_model_state_dict"
    r"|model_state(_dict)?|model_g|hyper_parameters|pytorch-lightning_version|[\w.]+\.weight)'"
)
_SET_IN_A_LOOP = r"variable '(\w*loss\w*|batch\w*|step|idx|i|j|y_hat\w*|mel|grad_norm\w*)'"
_BATCH_AGAINST_DATA = r"batch_size.*<=? ?len\(|len\(.*\) ?>=?.*batch_size"
_NOTHING_TO_CHOOSE = r"arg is an empty sequence|iterable argument is empty|of an empty sequence"


def setting_missing(site: Site) -> Fault | None:
    found = site.says("AttributeError", _SETTINGS)
    if not found or not (site.frame or re.search("HParams|Namespace", site.message)):
        return None
    return _lacks_setting(found[1])


def _lacks_setting(key: str) -> Fault:
    return Fault(
        cause="config-key-missing",
        problem=f"The code reads the setting {key}, which the configuration lacks.",
        fix=f"Add {key} to it, or use the configuration that came with this version of the "
        "project and of the model.",
    )


def read_by_a_worker(site: Site) -> Fault | None:
    """Recognise settings that are read while a spawned worker imports the module anew."""
    in_a_worker = any(frame.parts[-1:] == ["spawn.py"] for frame in site.failure.frames[:3])
    is_importing = any(frame.function == "<module>" for frame in site.failure.frames[-2:])
    if site.name != "KeyError" or not in_a_worker or not is_importing:
        return None
    return Fault(
        cause="workers-cannot-start",
        problem="A worker process imports this module anew, before any settings are loaded, and "
        "the module reads one as it is imported.",
        fix=f"Run the step with no worker processes, or on Linux; or at {site.where}, read the "
        "setting inside the function.",
    )


def setting_unknown(site: Site) -> Fault | None:
    found = site.says("TypeError", r"unexpected keyword argument '(\w+)'|missing \d+ req.*'(\w+)'")
    if not found or not spreads_settings(site.code):
        return None
    if found[2]:
        return _lacks_setting(found[2])
    return Fault(
        cause="config-mismatch",
        problem=f"The configuration has the setting {found[1]}, which this version of the code "
        "does not take.",
        fix="Use the version of the project that the model and its configuration were made with "
        f"(most often, update the project), or take {found[1]} out of the configuration.",
    )


def spreads_settings(code: str) -> bool:
    """Say whether a line passes a configuration on as keywords."""
    return bool(re.search(r"(?i)\*\*[\w.]*(config|cfg|hps|hparams|conf\b)", code))


def no_items(site: Site) -> Fault | None:
    if site.says("UnboundLocalError", _SET_IN_A_LOOP):
        return Fault(
            cause="dataset-empty",
            problem="A variable that the loop over batches sets was never set, so no batch ran: "
            "the training or validation list is empty, or smaller than one batch.",
            fix=f"{PREPARE_AGAIN} A small dataset needs a smaller batch size.",
        )
    if site.says("AttributeError", r"'\w*(Scaler|KMeans|PCA)' object has no attribute '\w+_'"):
        return Fault(
            cause="dataset-empty",
            problem="The statistics were never computed, so the preparation met no usable clip: "
            "the clips, or the alignments (TextGrid) or transcripts that go with them, are not "
            "where it looks.",
            fix="Put them in the folders that the project's README names, most often one for each "
            "speaker and under matching names, and prepare the data again.",
        )
    if site.name == "AssertionError" and re.search(_BATCH_AGAINST_DATA, site.code):
        return Fault(
            cause="dataset-empty",
            problem=f"The dataset has too few clips for the batch size: {site.code}",
            fix="Lower the batch size, or add clips. If there should be more, see how many lines "
            "the training list has: the validation split may have taken them.",
        )
    if site.name == "ZeroDivisionError" and "bucket" in site.code:
        return Fault(
            cause="dataset-empty",
            problem="One of the sampler's buckets holds no clip: none has a length in its range, "
            "or the list is empty.",
            fix=f"Skip empty buckets at {site.where}, or set the boundaries to the lengths of your "
            f"clips. If the list is empty: {PREPARE_AGAIN}",
        )
    counts = site.mentions(rf"{_LOADS_DATA}|len\(|valid|eval|train|prepro")
    found_none = site.name == "ZeroDivisionError" or site.says("ValueError", _NOTHING_TO_CHOOSE)
    ran_out = site.frame and site.name == "StopIteration" and not site.mentions(r"\(\w*(out|res)")
    if ran_out and site.mentions(r"checkpoint|ckpt") and not site.mentions("loader|data"):
        return Fault(
            cause="model-file-missing",
            problem="The code found no checkpoint where it looks for them.",
            fix="Give the folder of the run that saved them, or train until one is saved.",
        )
    if ran_out and (used_up := re.search(r"\bnext\(([\w.]+)\)", site.code)):
        return Fault(
            cause="dataset-empty",
            problem=f"{used_up[1]} has no items left: it is used up, or it had none.",
            fix=f"If it gave some, make it anew before {site.where} for each epoch, or put "
            f"itertools.cycle() round what it is made from. If it gave none: {PREPARE_AGAIN}",
        )
    if (found_none and counts) or ran_out:
        return Fault(
            cause="dataset-empty",
            problem="The code found no items: the training or validation list is empty or smaller "
            "than one batch, or every clip was left out for its length.",
            fix=f"{PREPARE_AGAIN} Give validation a full batch too, or lower the batch size.",
        )
    if site.name == "RecursionError" and (
        site.function == "__getitem__" or "Caught" in site.message
    ):
        return Fault(
            cause="dataset-empty",
            problem="The dataset passes over each clip that it cannot use, and found none to use: "
            "most often all are shorter than the segment that training takes.",
            fix="Use longer clips, or a shorter segment, in the validation list too.",
        )
    return None


def list_malformed(site: Site) -> Fault | None:
    unpacks = site.says("ValueError", "values to unpack")
    takes_a_field = site.says("IndexError", "list index") and site.mentions(
        r"""split\(.\|.\)|\b(cols|parts|fields|\w*paths?_\w*text)\[\d|formatters"""
    )
    if unpacks and (parts := re.search(r"""(\w+)\.split\(["']([/_:@-])["']""", site.code)):
        return Fault(
            cause="wrong-usage",
            problem=f"{parts[1]} has another number of parts, parted by {parts[2]}, than the code "
            "expects.",
            fix=f"Give {parts[1]} in the form of the project's examples: {site.code}",
        )
    of_a_batch = re.search(r"zip\(\*batch|for .* in .*(loader|batch)|= batch$", site.code)
    if unpacks and of_a_batch and "split(" not in site.code and "got 0" not in site.message:
        return Fault(
            cause="project-bug",
            problem="The dataset's items hold another number of values than this line unpacks.",
            fix=f"At {site.where}, name one variable for each value that the dataset's __getitem__ "
            "or collate function returns, or use the dataset class that the line was written for.",
        )
    if takes_a_field or (unpacks and site.mentions(rf"{_LOADS_DATA}|split\(|prepro|metadata")):
        return Fault(
            cause="file-list-malformed",
            problem="A line of the file list has another number of fields than the code expects.",
            fix="Compare the list with the project's example: one clip a line, the same number of "
            "| separators in each, and no blank line.",
        )
    word = site.says("ValueError", r"(?:for int\(\) with base 10|string to float): (.{1,60})")
    if word and site.mentions(rf"{_LOADS_DATA}|\bsid\b|get_sid|speaker|path\w*text\["):
        return Fault(
            cause="file-list-malformed",
            problem=f"The file list has {word[1]} where the code expects a number.",
            fix="Put the fields in the order of the project's example, give each speaker as a "
            "number, and take any heading line out. A list without speakers needs the settings for "
            "one speaker.",
        )
    return None


def column_removed(site: Site) -> Fault | None:
    """Recognise a collator that reads a column which transformers' Trainer has taken out."""
    frames = site.failure.frames
    in_a_trainer = any(frame.module == "transformers.trainer" for frame in frames)
    is_collating = any("self.collate_fn(" in (frame.code or "") for frame in frames)
    if not site.says("KeyError", r"^'\w+'$") or not in_a_trainer or not is_collating:
        return None
    return Fault(
        cause="argument-refused",
        problem=f"The collator reads {site.message}, which the items lack. The Trainer removes "
        "every column that the model's forward() does not name.",
        fix="Pass remove_unused_columns=False in the TrainingArguments. If the dataset has no such "
        "column, add it, or read the one that it has.",
    )


def key_unknown(site: Site) -> Fault | None:
    if site.name != "KeyError":
        return None
    key = site.message.partition("\n")[0][:60]
    if site.mentions(r"spk2(id|info)|spk_?map|speakers?(_ids?|2id|_map)?\[|name_to_id|spks\["):
        return Fault(
            cause="speaker-unknown",
            problem=f"The model's table of speakers has no {key}.",
            fix="Use a speaker's name exactly as the model's configuration lists it. To train on "
            "a new one, preprocess again so that the table is written anew.",
        )
    if re.search(r"(?i)\b(cpt|ckpt\w*|checkpoint\w*)\[", site.code):
        return _of_another_kind(key)
    if site.mentions(r"meta_?data|\bcsv\b|\brow\[") and re.search(r"""\w\[["']""", site.code):
        return Fault(
            cause="file-list-malformed",
            problem=f"The dataset's table has no column {key}.",
            fix="Give it the heading line and the separator of the project's example, and save it "
            "as UTF-8 without a BOM: Excel adds one, which hides the first column's name.",
        )
    if re.search(r"\[(\w+_)?(u?id|item|name|utt|path|basename)\]", site.code) and site.mentions(
        rf"{_LOADS_DATA}|__getitem__"
    ):
        return Fault(
            cause="file-list-malformed",
            problem=f"The clip {key} has no entry in the transcripts or the dataset's table.",
            fix="Give it a line, under the name that the code looks for (mind the file's ending, "
            "its folder and a BOM), or remove the clip. Then prepare the data again.",
        )
    is_a_fixed_key = key.strip("'") and re.search(
        rf"""\[["']{re.escape(key[1:-1])}["']\]""", site.code
    )
    if site.mentions(_READS_TEXT) and not is_a_fixed_key:
        return Fault(
            cause="symbol-unknown",
            problem=f"The text holds {key}, which is not in the model's table of symbols or "
            "languages.",
            fix="Take it out of the text, or use the cleaners and the language that the model was "
            "made with; to train on it, add it to the symbols and preprocess again.",
        )
    reads_settings = site.mentions(_READS_SETTINGS)
    is_usual_key = not reads_settings and re.match(_CHECKPOINT_KEY, key)
    if is_usual_key or site.mentions(_READS_CHECKPOINT):
        return _of_another_kind(key)
    return _lacks_setting(key) if reads_settings else None


def _of_another_kind(key: str) -> Fault:
    return Fault(
        cause="checkpoint-mismatch",
        problem=f"The checkpoint has no {key}, so it is of another kind than this code loads.",
        fix="Give the kind that the step asks for: an exported model is not a training "
        "checkpoint (G_*.pth), and a generator is not a vocoder. If its keys are the layers' "
        "names, it is the weights alone: give it to load_state_dict whole. If it is the project's "
        "own pretrained model, update the project and start it by its fine-tuning or inference "
        "script.",
    )


def text_empty(site: Site) -> Fault | None:
    if not site.says("IndexError", "string index out of range") or not site.frame:
        return None
    if not site.mentions(r"text|prompt|sentence|word|tts_wav|clean|g2p"):
        return None
    text = re.search(r"(\w+)\[-?[01]\]", site.code)
    return Fault(
        cause="value-missing",
        problem=f"{text[1] if text else 'A text'} is empty, or nothing was left of it once it was "
        "cleaned.",
        fix="Fill in every text, the reference clip's too, in the language that is chosen, and "
        "take out blank lines and lines of punctuation alone. If the project splits the text "
        f"itself, update it, or skip empty pieces at {site.where}.",
    )


def checkpoint_missing(site: Site) -> Fault | None:
    """Recognise a loader that checks for its file, or takes the latest of none."""
    loads = re.search(r"(?i)(load|latest|scan|last)_?(checkpoint|ckpt|model)", site.function)
    checks = site.name == "AssertionError" and not site.message
    if checks and site.code:
        checks = bool(re.search(r"isfile|exists|is_file", site.code))
    if not loads or not (checks or site.says("IndexError", "list index")):
        return None
    return Fault(
        cause="model-file-missing",
        problem=f"{site.function} found no checkpoint where it looks for one.",
        fix="To resume, give the name or the folder of the run that saved the checkpoints. "
        "Otherwise put the pretrained model (for a GAN, both G and D) where the project's README "
        "says, under that name, or correct its path. A trainer that goes on after this is only "
        "starting from scratch: diagnose what it printed later.",
        undecided="A trainer that has nothing to resume prints this too, and goes on."
        if site.name == "IndexError"
        else None,
    )


def dataset_incomplete(site: Site) -> Fault | None:
    asserts = site.name == "AssertionError"
    exists = r"assert (?:all\()?([\w.]+)\.(?:exists|is_file|is_dir)\(\)"
    if asserts and (path := re.search(exists, site.code)):
        return _path_absent(path[1])
    if asserts and _NOT_OF_FILES.match(site.code):
        return None
    runs_out = site.says("IndexError", "(?<!assignment) index out of range|out of bounds|empty")
    is_too_short = runs_out and not site.code.startswith("raise")
    gives_a_reason = re.search(r"[A-Za-z]{2,} \w+ [A-Za-z]{2,}", site.message)
    if ((asserts and not gives_a_reason) or is_too_short) and site.mentions(_LOADS_DATA):
        return Fault(
            cause="dataset-incomplete",
            problem="The code that loads the dataset did not find what it expects: a file that an "
            "earlier step should have written is missing or empty, or a clip does not fit.",
            fix=PREPARE_AGAIN,
            vague=asserts,
        )
    if asserts and re.search(r"(?i)failed to (train|save|export|convert)", site.message):
        return Fault(
            cause="error-elsewhere",
            problem="A step ended without writing its result, and this line only notices that.",
            fix="Diagnose what that step printed, above this traceback.",
        )
    if asserts and (path := re.search(r"assert os\.path\.(?:exists|is\w+)\((.+?)\)", site.code)):
        return _path_absent(path[1])
    return None


def _path_absent(expression: str) -> Fault:
    return Fault(
        cause="file-missing",
        problem=f"The path in {expression} does not exist.",
        fix="Correct it, or lay the files out as the project's README says (an archive is often "
        "unpacked one folder too deep), or run the download or the step that makes it.",
    )


def clip_shorter_than_segment(site: Site) -> Fault | None:
    empty_range = r"empty range (for|in) randrange|low >= high|high <= 0|'from' to be less than"
    if not re.search(empty_range, site.message):
        return None
    return Fault(
        cause="stft-clip-too-short",
        problem="The code picks a random place in something that is too short: a clip that is "
        "shorter than the training segment, or an empty list of clips.",
        fix="Remove or pad the clips that are shorter than the segment, or lower the segment's "
        "size, and check that the lists are not empty.",
    )
