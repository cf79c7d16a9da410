"""Messages that share words with a known failure, and have another cause."""

import pytest
from diagnose.test_reasoning import DIAGNOSER

LIBRARY = "/w/env/lib/python3.11"
SCRIPT = '  File "/w/voice/train.py", line 7, in main\n    out = step(batch)\n'
CELL = '  File "<ipython-input-4-0a1b>", line 2, in <module>\n    out = step(batch)\n'


def raised(error, file=None, code="raise ValueError(", caller=SCRIPT):
    """Make a traceback that ends in a file of the library, or else of the project."""
    if file and not file.startswith("/"):
        file = f"{LIBRARY}/{file}" if "/" not in file else f"{LIBRARY}/site-packages/{file}"
    below = f'  File "{file}", line 30, in check\n    {code}\n' if file else ""
    return f"Traceback (most recent call last):\n{caller}{below}{error}\n"


def first(log):
    findings = DIAGNOSER.read(log).findings
    return findings[0] if findings else None


def cause_of(log):
    finding = first(log)
    return finding and finding.cause


@pytest.mark.parametrize(
    ("error", "file", "cause"),
    [
        ("ValueError: the saved weights are incompatible", "sklearn/base.py", "checkpoint-mismatch"),
        ("ValueError: not enough image data", "PIL/Image.py", "dataset-empty"),
        ("ValueError: Isoformat time too short", "datetime.py", "stft-clip-too-short"),
        ("ValueError: Nan values in edges are disallowed", "matplotlib/axes.py", "loss-nan"),
        ("ValueError: dtype must be float64", "scipy/ndimage.py", "dtype-mismatch"),
    ],
)
def test_a_general_library_does_not_speak_of_speech(error, file, cause):
    assert cause_of(raised(error, "/w/voice/model.py")) == cause
    assert cause_of(raised(error, file)) != cause


def test_a_pool_that_passes_an_error_on_did_not_word_it():
    log = raised("ValueError: the clip is too short", "threading.py", "raise self._value")
    assert cause_of(log) == "stft-clip-too-short"


@pytest.mark.parametrize(
    ("error", "not_this"),
    [
        ("ValueError: Invalid value for argument `fill_mode`", "wrong-usage"),
        ("ValueError: Resource not found: voices", "wrong-usage"),
        ("OSError: buffer is not large enough", "mps-unsupported-op"),
        ("ValueError: The model contains a key 'a' that does not exist", "model-file-missing"),
        ("ValueError: Could not locate the layers attribute in the model", "model-file-missing"),
        ("ValueError: sample_rate must be positive, got 0", "sample-rate-mismatch"),
        ("ValueError: Cannot pass force_download=True and then download: error", "network-failed"),
        ("RuntimeError: Voice 'ann' was not found in voices.yaml", "file-missing"),
        ("ValueError: The password is too short", "stft-clip-too-short"),
        ("ValueError: device must be cpu or mps", "device-mismatch"),
        ("TypeError: A future is required for source argument", "module-missing"),
    ],
)
def test_shared_words_are_not_a_shared_cause(error, not_this):
    assert cause_of(raised(error, "kit/core.py")) != not_this


@pytest.mark.parametrize(
    ("code", "error", "cause"),
    [
        ("assert mel.is_contiguous()", "AssertionError", "check-failed"),
        ("assert folder.is_dir()", "AssertionError", "file-missing"),
        ("assert isinstance(keys, list)", "AssertionError", "check-failed"),
        ("assert ok, why", "AssertionError: give each item a speaker", "check-failed"),
        ("assert len(texts) == len(clips)", "AssertionError", "dataset-incomplete"),
        ("assert len(ffts) == len(hop_sizes)", "AssertionError", "dataset-incomplete"),
    ],
)
def test_an_assert_in_a_dataset_is_read_by_its_condition(code, error, cause):
    assert cause_of(raised(error, "/w/voice/dataset.py", code)) == cause


def test_a_librarys_own_check_blames_the_call():
    finding = first(raised("TypeError: fn is not callable", "kit/core.py", "raise TypeError("))
    assert (finding.cause, finding.kind) == ("argument-refused", "project")
    assert "/w/voice/train.py:7" in finding.fix


def test_a_slip_in_a_library_blames_a_cell_but_doubts_a_script():
    slip = ("AttributeError: 'Voice' object is sad", "kit/core.py", "x = y.z")
    assert cause_of(raised(*slip, caller=CELL)) == "argument-refused"
    assert cause_of(raised(*slip)) == "package-mismatch"


def test_a_library_that_refuses_a_type_is_not_to_be_updated():
    error = "ValueError: Expected `target` to be long, but got a tensor with dtype torch.float32"
    assert "installed metrics" not in first(raised(error, "metrics/checks.py")).fix
    assert "installed metrics" in first(raised(error, "metrics/sums.py", "a = b @ c")).fix


@pytest.mark.parametrize(
    ("error", "installs"),
    [
        ("ImportError: install it with `pip install gradio[mcp]`.", ("gradio[mcp]",)),
        ("ValueError: This checkpoint is old. Please install peft <= v0.15.2", ()),
    ],
)
def test_an_extra_or_a_range_is_not_dropped_from_what_is_asked_for(error, installs):
    assert first(raised(error, "kit/core.py")).remedy.install == installs


def test_a_command_in_a_message_is_not_the_missing_file():
    error = "FileNotFoundError: No clips yet. Run `make clips` first."
    assert "make clips does not exist" not in first(raised(error)).problem


@pytest.mark.parametrize(
    ("error", "cause", "said"),
    [
        (
            "AttributeError: '_OpNamespace' 'xformers' object has no attribute 'swiglu'",
            "package-mismatch",
            "xformers::swiglu",
        ),
        (
            "RuntimeError: Unexpected error from cudaGetDeviceCount(). Did you run some cuda "
            "functions before calling NumCudaDevices()? Error 304: OS call failed",
            "driver-not-working",
            "could not start",
        ),
        (
            "RuntimeError: Expected a single True/False argument for expandable_segments",
            "allocator-setting",
            "PYTORCH_CUDA_ALLOC_CONF",
        ),
        (
            "ValueError: --text_column_name 'text' not found in dataset 'org/clips'.",
            "wrong-usage",
            "--text_column_name",
        ),
        ("TypeError: Population must be a sequence.  For dicts or sets", "python-too-new", "set"),
    ],
)
def test_the_look_alikes_own_cause_is_named(error, cause, said):
    finding = first(raised(error))
    assert finding.cause == cause
    assert said in finding.problem


@pytest.mark.parametrize("layer", ["Voice.call()", 'layer "voice" (type Voice)'])
def test_keras_preface_does_not_hide_the_message(layer):
    error = (
        f"NameError: Exception encountered when calling {layer}.\n\n"
        "name 'gain' is not defined\n\nArguments received by Voice.call():\n  x=1"
    )
    assert "gain" in first(raised(error, "/w/voice/layers.py", "return x * gain")).problem


def test_a_line_that_training_went_on_after_does_not_hide_a_kill():
    epochs = "".join(f"epoch {number} loss 0.{number}\n" for number in range(5))
    log = f"Starting anew (SavedModel file does not exist at: runs/a)\n{epochs}Killed\n"
    assert cause_of(log) == "host-memory-full"


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("ask(clip, 'hunter2')['text']", "KeyError: 'text'"),
        ("ask(clip, 'hunter2')[3]", "IndexError: list index out of range"),
        ("share = 1 / count('hunter2')", "ZeroDivisionError: division by zero"),
    ],
)
def test_a_text_in_the_line_is_not_quoted(code, error):
    finding = first(raised(error, "/w/voice/tools.py", code))
    assert "(" in finding.problem
    assert "hunter2" not in finding.problem + finding.fix


@pytest.mark.parametrize(
    ("error", "not_said"),
    [
        ("AttributeError: 'SpeechDataset' object has no attribute 'value'", "h5py"),
        ("TypeError: score_answer() got an unexpected keyword argument 'truth'", "jiwer"),
        ("TypeError: draw_boxplot() got multiple values for argument 'data'", "seaborn"),
        ("TypeError: 'SpeechDataset' object is not subscriptable", "looped over"),
    ],
)
def test_the_end_of_the_projects_name_is_not_a_librarys(error, not_said):
    assert not_said not in first(raised(error)).problem


def test_a_method_is_named_alike_by_ipython_and_by_python():
    log = (
        "FileNotFoundError                 Traceback (most recent call last)\n"
        "Cell In[2], line 1\n----> 1 shift(clip)\n\n"
        "File c:\\env\\lib\\subprocess.py:14, in Popen._execute_child(self, args)\n"
        "-> 14     hp = _winapi.CreateProcess(executable, args)\n\n"
        "FileNotFoundError: [WinError 2] Datei nicht gefunden\n"
    )
    assert cause_of(log) == "program-missing"


def test_a_name_in_torchs_own_line_is_not_the_projects():
    slip = ("IndexError: list index out of range", "first = self._flat_weights[0]")
    assert cause_of(raised(slip[0], "/w/voice/tools.py", slip[1])) == "file-missing"
    assert cause_of(raised(slip[0], "torch/nn/modules/rnn.py", slip[1])) != "file-missing"


def test_an_override_that_a_trainer_calls_is_looked_at_first():
    error = "TypeError: training_step() missing 1 required positional argument: 'inputs'"
    log = raised(error, "transformers/trainer.py", "loss = self.training_step(model, inputs)")
    assert first(log.replace("in check", "in _inner_training_loop")).fix.startswith("If training_step is your own")


def test_a_module_that_a_package_imports_by_name_may_be_the_projects():
    error = "ModuleNotFoundError: No module named 'choir.parts'"
    by_name = f'  File "{LIBRARY}/importlib/__init__.py", line 9, in import_module\n    return load(name)\n'
    assert cause_of(raised(by_name + error, "web/config.py", "import_module(entry)")) == "import-path"


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        ("Exception: Alignment failed. Check logs under /tmp/align", "error-elsewhere"),
        ('Exception: No aligner. Make sure "align-run" is on PATH.', "program-missing"),
        (
            "AttributeError: Can't get attribute 'Clips' on <module '__main__' "
            "(<class '_frozen_importlib.BuiltinImporter'>)>",
            "wrong-usage",
        ),
    ],
)
def test_other_wordings_of_a_known_cause(error, cause):
    assert cause_of(raised(error, "multiprocessing/spawn.py", "go()")) == cause


def test_a_key_that_a_collator_lacks_was_removed_by_the_trainer():
    collator = (
        f'  File "{LIBRARY}/site-packages/torch/utils/data/_utils/fetch.py", line 5, in fetch\n'
        "    return self.collate_fn(data)\n"
        '  File "/w/voice/data.py", line 3, in __call__\n    item["audio"]\n'
    )
    log = raised(f"{collator}KeyError: 'audio'", "transformers/trainer.py", "for batch in loader:")
    assert "remove_unused_columns=False" in first(log).fix
