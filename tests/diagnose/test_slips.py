"""Real Python, numpy, pandas and scikit-learn refuse a value, and the answer names the edit."""

import runpy
import traceback
from pathlib import Path

import pytest
from diagnose.test_reasoning import NO_FILE, SITE, first, trace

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
        ("'{}'['start']", "json.loads()"),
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
        (PANDAS + "table.iloc[7]", "below the table's length"),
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
