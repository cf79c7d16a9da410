"""Real Python, numpy, pandas and scikit-learn refuse a value, and the answer names the edit."""

import runpy
import subprocess
import sys
import traceback
from pathlib import Path

import pytest
from diagnose.test_reasoning import DIAGNOSER, NO_FILE, SITE, first, trace

NUMPY = "import numpy as np\nX = np.zeros((8, 4))\ny = np.arange(8) % 2\n"
PANDAS = "import io, pandas as pd\ntable = pd.DataFrame({'path': ['a', 'b']})\n"
SKLEARN = (
    f"{NUMPY}from sklearn import metrics, mixture, model_selection, preprocessing, svm\n"
    "scaler = preprocessing.StandardScaler()\n"
)


def failure_of(code):
    script = Path("job.py").absolute()
    script.write_text(code)
    try:
        runpy.run_path(str(script))
    except Exception as error:
        frames = error.__traceback__.tb_next
        return first("".join(traceback.format_exception(type(error), error, frames)))
    pytest.fail("it ran")


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("X.mean.shape", "put () after its name"),
        ("len(X) / X.sum", "put () after its name"),
        ("np(3)", "from tqdm import tqdm"),
        ("X.shape()", "take the () off"),
        ("import pathlib\npathlib.Path('a') + 'b'", "join it with /"),
        ("(0.1, 0.9) > 0", "unpack it where it is returned"),
        ("'epoch ' + 1", "make a str of it"),
        ("for _ in 5: pass", "range()"),
        ("a, b = X[0, 0]", "return all the values"),
        ("text = '{}'\ntext['start']", "json.loads()"),
        ("'a' in 1", "put str() round it"),
        ("class Trainer: pass\nfor _ in Trainer(): pass", "the loader that is meant"),
        ("['calm', 'angry'][y]", "np.array() round the list"),
        ("b'a b'.split(' ')", "open the file as text"),
        ("import pickle\npickle.loads('a.pkl')", "read with 'rb'"),
        ("np.concatenate([y, y], axis=1)", "np.stack"),
        ("X.extend([1])", "np.concatenate"),
        ("import os\nos.path.join('clips', 1)", "put str() round it"),
        ("self.rate", "name the object"),
        ("x = 1)", "Take out that closing bracket"),
        ("np.max(y[:0])", "the step that should have filled it"),
        ("np.argmax(y, 1)", "leave that mean or argmax out"),
        ("import IPython.display\nIPython.display.Audio('gone.wav')", "gives a path, correct it"),
        ("np.linspace(1)", "pass 'stop'"),
        ("[{}][str(1)]", "take an item of it first"),
        ("y.tolist()[8 / 2]", "divide with //"),
        ("(X, y).shape", "[0] before .shape"),
        ("[X].to('cpu')", "torch.stack() before .to"),
        ("X.unsqueeze(0)", "torch.from_numpy()"),
        ("iter(y).next()", "next(iterator)"),
        ("'a'.decode()", "take .decode() out"),
        ("a, b, c = zip(*[line.split('|') for line in ['a|b']])", "| separators"),
        ("X.pow(2)", "torch.from_numpy()"),
        ("loss = 0\nloss.backward()", "had no items"),
        ("f'{str(1):.4f}'", "float()"),
        ("raise 'no such path'", "raise ValueError(text)"),
        ("np.take(y, [8])", "from the same rows"),
        ("import os\nos.makedirs('.')", "exist_ok=True"),
        (
            "import pickle\nwith open('a', 'wb') as f: pickle.dump(X, f)\nopen('a', encoding='utf-8').read()",
            "the loader for its kind",
        ),
        ("{'lr': 1}.lr", "['lr']"),
        ("1 if X > 0 else 0", ".any()"),
        ("y[:] = np.zeros(9)", "cut or pad it"),
        ("y[:] = np.zeros((8, 2))", ".mean(axis=1)"),
        ("y + np.zeros(3)", "cut them to the shorter"),
        ("y[0, 1]", "the axis that it lacks"),
        ("y[8]", "that array's own length"),
        ("np.stack([y, y[1:]])", "one number of frames"),
        ("np.pad(y, (0, -2))", "max(0,"),
        ("batch = [(1, 2)]\na, b, c = zip(*batch)", "__getitem__"),
        ("x = \u201ca\u201d", "curly quote"),
        ("x = (1,", "Close the bracket"),
        ("if X:\nx = 1", "Indent that line"),
    ],
)
def test_a_slip_is_given_its_edit(code, said):
    finding = failure_of(NUMPY + code)
    assert (finding.kind, finding.remedy.install) == ("project", ())
    assert said in finding.fix


@pytest.mark.parametrize(
    ("code", "said"),
    [
        (PANDAS + "table['emotion']", "df.columns"),
        (PANDAS + "table.drop(columns=['emotion'])", "df.columns"),
        (PANDAS + "table.assign(a=1, b=1).pivot(index='a', columns='b')", "pivot_table"),
        (PANDAS + "table.iloc[7]", "keep each index below it"),
        (PANDAS + "table['n'] = [1, 2, 3]", "one value for each row"),
        (PANDAS + "pd.read_csv(io.StringIO('a\\nb\\nc,d'))", "sep='|'"),
        (SKLEARN + "scaler.transform(X)", "Call fit()"),
        (SKLEARN + "mixture.GaussianMixture().means_", "Call fit()"),
        (SKLEARN + "scaler.fit(X).transform(X[:, :3])", "exactly as in training"),
        (SKLEARN + "svm.SVC().fit(X, y[:4])", "one row for each clip"),
        (SKLEARN + "svm.SVC().fit(X.reshape(8, 2, 2), y)", "X.reshape(len(X), -1)"),
        (SKLEARN + "svm.SVC().fit(X * np.nan, y)", "Find the rows that hold it"),
        (SKLEARN + "metrics.accuracy_score(np.eye(2)[y], y)", "argmax"),
        (SKLEARN + "metrics.classification_report(y, y, target_names=list('abc'))", "labels="),
        (SKLEARN + "model_selection.train_test_split(X, stratify=np.arange(8))", "without stratify"),
    ],
    ids=lambda value: value.rpartition("\n")[2],
)
def test_a_table_or_an_estimator_refuses_its_data(code, said):
    assert said in failure_of(code).fix


@pytest.mark.parametrize(
    ("error", "said"),
    [
        ("RuntimeError: mat1 and mat2 shapes cannot be multiplied (6x8994 and 277x1)", "in_features to 8994"),
        ("RuntimeError: input.size(-1) must be equal to input_size. Expected 40, got 13", "input_size to 13"),
        ("RuntimeError: Expected hidden size (1, 3, 4), got [1, 8, 4]", "anew for each batch"),
        ("TypeError: Expected int32, but got 1.5 of type 'float'.", "tf.cast"),
        ("ValueError: Shapes must be equal rank, but are 0 and 2", "tf.reduce_mean"),
        ("ValueError: Argument `output` must have rank (ndim) `target.ndim - 1`.", "return_sequences=False"),
        ("ValueError: The features can't be aligned because the key id of features", "cast_column"),
        ("JaxRuntimeError: RESOURCE_EXHAUSTED: Out of memory allocating 4000 bytes.", "Lower the batch size"),
        ("ValueError: choirtool not found! Please install choirtool!", "Install it as the message says"),
        ("RuntimeError: Parent directory features does not exist.", "Create that folder"),
        ("RuntimeError: weight should contain 2 elements not 1", "mono"),
        ("RuntimeError: running_mean should contain 7 elements not 32", "num_features to 7"),
        ("RuntimeError: Expected floating point type for target with class probabilities, got Long", "argmax"),
        ("TypeError: Object of type Tensor is not JSON serializable", ".item()"),
        ("IndexError: Invalid key: 12 is out of bounds for size 0", "remove_unused_columns"),
        ("ValueError: Invalid filepath extension for saving. Please add", ".weights.h5"),
        ("ValueError: Arguments `target` and `output` must have the same shape.", "one unit for each class"),
    ],
)
def test_a_frameworks_refusal_is_given_its_edit(error, said):
    assert said in first(trace(error)).fix


def test_only_a_workers_pickle_is_blamed_on_workers():
    error = "PicklingError: Can't pickle <enum 'Choices'>: attribute lookup Choices on choir failed"
    saved = trace(error, "/w/a.py main torch.save(model, path)", f"{SITE}/torch/serialization.py _save dump(obj)")
    assert "state_dict()" in first(saved).fix
    assert first(trace(error)).cause == "workers-cannot-start"


def test_a_name_that_looks_like_a_secret_takes_no_word_from_the_answer():
    assert "<redacted>" not in first(trace("AttributeError: 'Api' object has no attribute 'get_secret'")).problem


def test_no_checkpoint_to_average_is_no_empty_dataset():
    log = trace("StopIteration", "/w/utils/checkpoints.py average total = next(states)")
    assert first(log).cause == "model-file-missing"


def test_a_gpu_that_tensorflow_lacks_is_not_blamed_on_torch():
    log = "TensorFlow version: 1.15.0\n" + trace("Exception: No GPU devices available.")
    assert "TensorFlow sees none" in first(log).problem


@pytest.mark.parametrize(
    ("log", "said"),
    [
        (trace(NO_FILE("results/train.json")), "comes with the dataset"),
        (trace(NO_FILE("configs/train.json")), "configuration that came with the model"),
        (trace("UnicodeDecodeError: 'utf-8' codec can't decode byte 0x89 in position 0: invalid start byte"), "UTF-8"),
    ],
)
def test_a_file_is_not_taken_for_another_kind(log, said):
    assert said in first(log).fix


@pytest.mark.parametrize(
    ("shapes", "said"),
    [
        ("torch.Size([4, 48000]) vs torch.Size([4, 47872])", "cut both to the shorter"),
        ("(16, 24), (16, 28)", "its mask and its labels"),
        ("[32, 80] and [7, 80]", "the last batch is smaller"),
        ("(80, 300) and (300, 80)", "Transpose"),
        ("(4, 128) and (4,)", "add the axis"),
    ],
)
def test_two_shapes_are_compared_in_any_wording(shapes, said):
    log = trace(f"RuntimeError: odd shapes: {shapes}", "/w/a.py step score(a, b)", f"{SITE}/choir/s.py score check(a)")
    finding = first(log)
    assert (finding.cause, said in finding.fix) == ("feature-shape-mismatch", True)


def test_a_weights_shape_is_not_cut_to_fit():
    log = trace("ValueError: weight has shape (51865, 384), the file has (51866, 384)")
    assert "cut both" not in first(log).fix


def test_the_code_that_came_with_a_model_is_not_the_users_to_mend():
    remote = "/h/.cache/huggingface/modules/transformers_modules/choir/modeling_choir.py forward cache.append(x)"
    finding = first(trace("AttributeError: 'str' object has no attribute 'append'", "/w/a.py main model(x)", remote))
    assert (finding.kind, "transformers_version" in finding.fix) == ("environment", True)


def test_autographs_copy_of_a_function_is_not_the_users_line():
    outer = trace(
        "TypeError: in user code:", "/w/a.py <module> f(x)", "/tmp/__autograph_generated_file1.py tf__f ag__()"
    )
    inner = '    File "/w/steps.py", line 6, in f  *\n        1.5 - x\n\n'
    inner += "    TypeError: Expected int32, but got 1.5 of type 'float'."
    assert first(f"{outer}\n\n{inner}").frame.where == "/w/steps.py:6"
    assert DIAGNOSER.read(outer).failure.own_frame.file == "/w/a.py"


def test_a_wrong_call_is_not_put_down_to_an_error_above_it():
    above = "ERROR - listing failed: 'Choir' object has no attribute 'voices'\n"
    assert first(above + trace("TypeError: sing() takes 1 positional argument but 2 were given")).cause == "project-bug"


@pytest.mark.parametrize(
    ("code", "python"),
    [
        ("import collections\ncollections.Iterable", "3.9"),
        ("from collections import Mapping", "3.9"),
        ("import time\ntime.clock()", None),
        ("from fractions import gcd", None),
    ],
)
def test_no_python_is_advised_that_lacks_the_name_too(code, python):
    finding = failure_of(code)
    assert (finding.cause, finding.remedy.python) == ("python-too-new", python)


def test_a_matrix_product_is_not_told_to_batch_anew():
    assert failure_of(NUMPY + "X.dot(X[:3])").cause == "project-bug"


def test_an_array_in_a_models_own_code_is_the_callers():
    remote = "/h/.cache/huggingface/modules/transformers_modules/choir/modeling_choir.py forward x.unsqueeze(0)"
    log = trace("AttributeError: 'numpy.ndarray' object has no attribute 'unsqueeze'", "/w/a.py main model(x)", remote)
    assert "torch.from_numpy()" in first(log).fix


def test_an_old_tensorflow_is_named_as_it_is_installed():
    inside = "/v/site-packages/tensorflow_core/python/ops/a.py go x[0]"
    finding = first(trace("RecursionError: too deep in it", "/w/t.py <module> fit()", inside))
    assert finding.commands == ("python -m pip show tensorflow",)


@pytest.mark.parametrize("start", ["2024-05-01 10:00:00.123: W", "W0000 00:00:1714557600.1    41"])
def test_a_warning_in_glogs_form_is_no_complaint(start):
    said = "gpu_device.cc:2251] Cannot dlopen some GPU libraries. Please make sure the missing libraries are installed"
    assert DIAGNOSER.read(f"loading\n{start} {said}\n").findings == ()


@pytest.mark.parametrize(
    ("code", "cause"), [("table.speaker", "file-list-malformed"), ("table.append(table)", "package-mismatch")]
)
def test_an_attribute_of_a_table_that_is_only_read_is_a_column(code, cause):
    assert failure_of(PANDAS + code).cause == cause


def test_a_clip_too_long_for_its_room_is_cut_and_the_mel_settings_are_not_blamed():
    code = f"{NUMPY}def spectrogram(clip):\n    y[:len(clip)] = clip\nspectrogram(np.ones(9))"
    assert "cut or pad it" in failure_of(code).fix


def test_a_library_that_the_project_calls_has_its_input_checked_before_its_release():
    slip, inside = "TypeError: can't multiply NoneType by float", f"{SITE}/kit/box.py scale x * 2.0"
    called = first(trace(slip, "/w/t.py <module> kit.Box(None)", inside))
    through_another = first(trace(slip, "/w/t.py <module> go()", f"{SITE}/other/a.py go kit.Box(n)", inside))
    assert called.fix.startswith("First compare what /w/t.py:12 passes")
    assert through_another.fix.startswith("Install the kit")


@pytest.mark.skipif(sys.platform != "linux", reason="each C library words a failed assertion in its own way")
def test_the_mp3_encoder_aborts_on_a_silent_clip_that_was_normalised():
    code = "import numpy, soundfile\nx = numpy.zeros(48000)\nsoundfile.write('a.mp3', x / x.max(), 16000)"
    Path("mix.py").write_text(code)
    log = subprocess.run([sys.executable, "mix.py"], capture_output=True, text=True, check=False).stderr
    assert "isfinite" in first(f"{log}run.sh: line 2: 41 Aborted (core dumped) python mix.py\n").fix


def test_the_sizes_of_a_later_message_are_not_taken_for_this_ones():
    layer = trace("RuntimeError: mat1 and mat2 shapes cannot be multiplied (2x390 and 77x4)")
    later = trace("RuntimeError: The size of tensor a (80) must match the size of tensor b (100) at dimension 1")
    assert "a width of 77 is given 390" in first(f"{layer}\n{later}").problem


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("clips = [1]\nclips[3]", "clips[3] is past the end"),
        ("out, clips, at = {}, [1], 0\nout[at] = clips[at + 1]", "clips[at + 1] is past the end"),
        ("Lambda(len)", "import Lambda"),
        ("run = {'epochs': [1]}\nfor at in range(2):\n    run['epochs'][at]", "run['epochs'][at] is past the end"),
        ("X.shape[2]", "too few axes for X.shape[2]"),
        ("clips = []\nclips[0]", "came out empty"),
        ("X * X.T", "write @ for *"),
        ("np.asarray_chkfinite(X + np.nan)", "np.isfinite"),
        ("import csv\nlist(csv.reader(['a' * 200_000]))", "csv.field_size_limit"),
        ("shuffle = true", "Write True at"),
        ("class Clips: pass\nClips.names", "an object that Clips(...) made"),
        ("import inspect\ninspect.signature(lambda *, a: 1).bind(1)", "name=value"),
        ("float(y)", "that is meant"),
    ],
)
def test_the_line_shows_which_value_is_at_fault(code, said):
    finding = failure_of(NUMPY + code)
    assert said in f"{finding.problem} {finding.fix} {finding.undecided}"


def test_pythons_own_guess_at_a_spelling_goes_first():
    Path("job.py").write_text("all_clips = []\nlen(al_clips)")
    ran = subprocess.run([sys.executable, "job.py"], capture_output=True, text=True, check=False)
    assert "If you mean all_clips, write that." in first(ran.stderr).fix


@pytest.mark.parametrize(
    ("path", "file", "machine"),
    [
        ("D:/clips/a.wav", "/home/ann/train.py", "Windows"),
        ("/home/ann/a.wav", "C:\\voice\\train.py", "Linux or macOS"),
        ("/kaggle/input/clips", "/Users/ann/train.py", "Kaggle"),
        ("/content/a.wav", "C:\\voice\\train.py", "Colab"),
        ("/content/a.wav", "/content/voice/train.py", None),
        ("/kaggle/input/clips", "~/.cache/voice/train.py", None),
        ("D:/clips/a.wav", "C:\\voice\\train.py", None),
        ("D:/clips/a.wav", "train.py", None),
    ],
)
def test_a_path_of_another_machine_is_named_as_that(path, file, machine):
    problem = first(trace(NO_FILE(path), f"{file} <module> read()")).problem
    assert f"a path of {machine}," in problem if machine else "does not exist" in problem


@pytest.mark.parametrize(
    "said",
    [
        "{{function_node __wrapped__ReadFile_device_/job:localhost/task:0}} clips/a.wav; No such file or directory",
        "NewRandomAccessFile failed to Create/Open: clips/a.wav : No such file or directory",
    ],
)
def test_tensorflows_own_words_are_no_path(said):
    assert first(trace(f"NotFoundError: {said}")).problem == "The clip clips/a.wav does not exist."


@pytest.mark.parametrize(("file", "is_a_path"), [("C:\\voice\\a.py", True), ("/w/a.py", False)])
def test_a_backslash_in_a_key_is_a_folders_only_on_windows(file, is_a_path):
    finding = first(trace("KeyError: 'clips\\\\a01'", f"{file} main line = lines[key]"))
    assert ("os.path.basename()" in finding.fix) == is_a_path


TORCH_SAVES = [
    "/w/a.py fit torch.save(state, name)",
    f"{SITE}/torch/serialization.py save with _open_file_like(f, 'wb') as file:",
    f"{SITE}/torch/serialization.py __init__ open(name, mode)",
]
IN_MIXED_PRECISION = [
    "/w/a.py step model(**batch)",
    f"{SITE}/accelerate/utils/operations.py __call__ return self.model_forward(*args, **kwargs)",
]


@pytest.mark.parametrize(
    ("log", "said"),
    [
        (trace(NO_FILE("runs/G_1.pt"), *TORCH_SAVES), "Create that folder"),
        (
            trace("TypeError: forward() got an unexpected keyword argument 'f0'", *IN_MIXED_PRECISION),
            "print the module",
        ),
        (trace("RuntimeError: alloc fail (cudaMalloc error out of memory [2])"), "other programs on the GPU"),
        (
            trace("ModuleNotFoundError: No module named 'app'", f"{SITE}/serve/load.py load import_module(name)"),
            "Put the folder that holds app",
        ),
        (
            trace("AttributeError: module 'inspect' has no attribute 'old'", f"{SITE}/choir.py <module> inspect.old"),
            "Update the package that holds choir",
        ),
        (
            trace("RuntimeError: The frame has 0 channels, expected 2. FFmpeg4 is known to fail here at times."),
            "FFmpeg 5 or later",
        ),
    ],
)
def test_the_frames_round_an_error_decide_its_fix(log, said):
    assert said in first(log).fix


def test_a_frame_of_python_2s_compiled_file_is_read():
    log = (
        "<ipython-input-1-ab> in <module>()\n----> 1 sing()\n\n/usr/lib/python2.7/dist-packages/choir/a.pyc in sing()\n"
    )
    assert DIAGNOSER.read(log + "ValueError: no").failure.frames[-1].module == "choir.a"
