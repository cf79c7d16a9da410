"""What libraries for tables, arrays, plots and clips refuse, and the edit that gets past it."""

import pytest
from diagnose.test_reasoning import DIAGNOSER, SITE, first, trace


def log_of(error, *called):
    """Each of `called` is "file function", in a library that the project's line went into."""
    frames = [f"{'/usr/lib/python3.11' if f.startswith('wave.py') else SITE}/{f} ..." for f in called]
    return trace(error, "/w/voice/train.py <module> main()", *frames)


@pytest.mark.parametrize(
    ("error", "called", "cause", "edit"),
    [
        (
            "KeyError: \"None of [Index([0, 1], dtype='int64')] are in the [columns]\"",
            [],
            "project-bug",
            "write df.iloc[numbers] for rows, as",
        ),
        (
            "ValueError: Cannot mask with non-boolean array containing NA / NaN values",
            [],
            "value-missing",
            "dropna(subset=[column])",
        ),
        (
            "ValueError: The truth value of a Series is ambiguous. Use a.empty, a.item(), a.any() or a.all().",
            [],
            "project-bug",
            "np.where()",
        ),
        (
            "AttributeError: Can only use .str accessor with string values, not integer",
            [],
            "argument-refused",
            "astype(str)",
        ),
        (
            "TypeError: Cannot perform reduction 'mean' with string dtype",
            ["pandas/core/arrays/string_.py _reduce"],
            "argument-refused",
            "numeric_only=True",
        ),
        (
            "ValueError: could not convert string to float: 'calm'",
            ["pandas/core/frame.py corr"],
            "argument-refused",
            "numeric_only=True",
        ),
        ("TypeError: no numeric data to plot", [], "argument-refused", "pd.to_numeric()"),
        (
            "TypeError: Invalid value 'calm' for dtype 'int64'",
            ["pandas/core/internals/blocks.py coerce_to_target_dtype"],
            "argument-refused",
            "astype(object)",
        ),
        (
            "ValueError: If using all scalar values, you must pass an index",
            [],
            "argument-refused",
            "pd.DataFrame([row])",
        ),
        (
            "ValueError: Length mismatch: Expected axis has 2 elements, new values have 1 elements",
            [],
            "file-list-malformed",
            "index_col=0",
        ),
        ("ValueError: Columns must be same length as key", [], "file-list-malformed", "str.split(expand=True)"),
        ("ValueError: Must pass 2-d input. shape=(30, 5, 6)", [], "feature-shape-mismatch", "X.reshape(len(X)"),
        (
            "ValueError: Must have equal len keys and value when setting with an iterable",
            [],
            "argument-refused",
            "astype(object)",
        ),
        (
            "ValueError: cannot reindex on an axis with duplicate labels",
            [],
            "argument-refused",
            "df.columns.duplicated()",
        ),
        ("ValueError: Can only compare identically-labeled Series objects", [], "argument-refused", "to_numpy()"),
        (
            "TypeError: cannot concatenate object of type '<class 'list'>'; only Series and DataFrame objs are valid",
            [],
            "argument-refused",
            "pd.DataFrame([row])",
        ),
        (
            "ValueError: You are trying to merge on int64 and str columns for key 'n'. If you wish to proceed you",
            [],
            "argument-refused",
            "astype(str)",
        ),
        (
            "ValueError: Location based indexing can only have [integer, integer slice (START point is INCLUDED, END",
            [],
            "argument-refused",
            "use .loc for a column's",
        ),
        (
            "ValueError: Usecols do not match columns, columns expected but not found: ['a']",
            [],
            "file-list-malformed",
            "header=None",
        ),
        (
            "pandas.errors.ParserError: Error tokenizing data. C error: EOF inside string starting at row 1",
            [],
            "file-list-malformed",
            "quoting=3",
        ),
        ("_csv.Error: need to escape, but no escapechar set", [], "file-list-malformed", "escapechar='"),
        (
            "ValueError: Trailing data at position 7",
            ["pandas/io/json/_json.py _parse"],
            "file-list-malformed",
            "lines=True",
        ),
        (
            "ValueError: Excel file format cannot be determined, you must specify an engine manually.",
            [],
            "file-list-malformed",
            "read_csv",
        ),
        ("AttributeError: 'float' object has no attribute 'lower'", [], "value-missing", "dropna(subset=[column])"),
        (
            "IndexError: boolean index did not match indexed array along axis 0; size of axis is 30 but size of",
            [],
            "feature-shape-mismatch",
            "make the mask from the",
        ),
        (
            "IndexError: arrays used as indices must be of integer (or boolean) type",
            [],
            "argument-refused",
            "astype(int)",
        ),
        (
            (
                "numpy._core._exceptions._UFuncOutputCastingError: Cannot cast ufunc 'divide' output from "
                "dtype('float64') to dtype('int16') with"
            ),
            [],
            "argument-refused",
            "x.astype(np.float32)",
        ),
        (
            (
                "numpy._core._exceptions._UFuncNoLoopError: ufunc 'subtract' did not contain a loop with "
                "signature matching types (dtype('<U1'),"
            ),
            [],
            "argument-refused",
            "astype(float)",
        ),
        (
            "TypeError: ufunc 'isnan' not supported for the input types, and the inputs could not be safely coerced",
            [],
            "argument-refused",
            "astype(float)",
        ),
        ("ValueError: assignment destination is read-only", [], "project-bug", "x.copy()"),
        (
            "ValueError: buffer size must be a multiple of element size",
            [],
            "audio-unreadable",
            "AudioSegment.from_file(io.BytesIO(data))",
        ),
        ("ValueError: zero-dimensional arrays cannot be concatenated", [], "argument-refused", "np.hstack()"),
        ("TypeError: Cannot interpret '4' as a data type", [], "argument-refused", "put the sizes in brackets"),
        ("ValueError: shapes (30,4) and (30,4) not aligned: 4 (dim 1) != 30 (dim 0)", [], "project-bug", "ravel()"),
        ("ValueError: array split does not result in an equal division", [], "argument-refused", "np.array_split"),
        (
            "ValueError: Expected 1D or 2D array, got 3D array instead",
            [],
            "argument-refused",
            "save features with np.save, which",
        ),
        ("ValueError: probabilities do not sum to 1", [], "argument-refused", "dtype=np.float64"),
        (
            "TypeError: Image data of dtype complex64 cannot be converted to float",
            [],
            "argument-refused",
            "librosa.amplitude_to_db()",
        ),
        ("TypeError: Image data of dtype <U5 cannot be converted to float", [], "argument-refused", "astype(float)"),
        (
            "TypeError: Dimensions of C (30, 4) should be one smaller than X(9) and Y(7) while using shading='flat'",
            [],
            "argument-refused",
            "shading='auto'",
        ),
        (
            "ValueError: For X (6) and Y (31) with flat shading, A should have shape (30, 5, 3) or (30, 5, 4) or (30,",
            ["librosa/display.py specshow"],
            "argument-refused",
            "squeeze()",
        ),
        (
            "ValueError: The number of FixedLocator locations (3), usually from a call to set_ticks, does not match",
            [],
            "argument-refused",
            "confusion_matrix",
        ),
        (
            "ValueError: 'c' argument must be a color, a sequence of colors, or a sequence of numbers, not ['calm',",
            [],
            "argument-refused",
            "return_inverse=True",
        ),
        (
            "ValueError: num must be an integer with 1 <= num <= 4, not 0",
            [],
            "argument-refused",
            "count from 1, as with",
        ),
        ("TypeError: 'Axes' object is not subscriptable", [], "project-bug", "squeeze=False"),
        (
            "RuntimeError: No mappable was found to use for colorbar creation. First define a mappable such as an",
            [],
            "argument-refused",
            "keep what imshow or specshow",
        ),
        (
            "ValueError: Image size of 10000000x500 pixels is too large. It must be less than 2^23 in each direction.",
            [],
            "argument-refused",
            "Give figsize in inches, such",
        ),
        (
            "ValueError: Could not interpret value `label` for `x`. An entry with this name does not appear in `data`.",
            ["seaborn/_core/data.py _assign_variables"],
            "file-list-malformed",
            "reset_index()",
        ),
        (
            "ValueError: could not convert string to float: 'a'",
            ["seaborn/categorical.py countplot"],
            "argument-refused",
            "sns.countplot(x=labels)",
        ),
        (
            "ValueError: Unknown format code 'd' for object of type 'float'",
            ["seaborn/matrix.py _annotate_heatmap"],
            "argument-refused",
            "fmt='.2f'",
        ),
        (
            "ValueError: Expected 2D array, got 1D array instead: array=[]. Reshape your data either using",
            [],
            "dataset-empty",
            "finds. Correct the dataset's path",
        ),
        (
            "ValueError: Target is multiclass but average='binary'. Please choose another average setting, one of",
            [],
            "argument-refused",
            "average='weighted'",
        ),
        (
            "ValueError: pos_label=1 is not a valid label. It should be one of ['a' 'b']",
            [],
            "argument-refused",
            "pos_label",
        ),
        ("ValueError: multi_class must be in ('ovo', 'ovr')", [], "argument-refused", "multi_class='ovr'"),
        (
            "ValueError: multiclass format is not supported",
            ["sklearn/metrics/_ranking.py confusion_matrix_at_thresholds"],
            "argument-refused",
            "make one curve for each",
        ),
        (
            "ValueError: multilabel-indicator is not supported",
            ["sklearn/metrics/_classification.py confusion_matrix"],
            "argument-refused",
            "argmax(axis=1)",
        ),
        (
            "ValueError: Mix of label input types (string and number); Got [0 1 2] and ['a'].",
            [],
            "argument-refused",
            "inverse_transform()",
        ),
        (
            "ValueError: Cannot have number of splits n_splits=50 greater than the number of samples: n_samples=30.",
            [],
            "dataset-empty",
            "n_splits",
        ),
        (
            "ValueError: The test_size = 2 should be greater or equal to the number of classes = 3",
            [],
            "argument-refused",
            "or split without stratify",
        ),
        (
            "ValueError: Setting a random_state has no effect since shuffle is False. You should leave random_state",
            [],
            "argument-refused",
            "shuffle=True",
        ),
        (
            "ValueError: n_components=50 must be between 0 and min(n_samples, n_features)=4 with svd_solver='full'",
            [],
            "argument-refused",
            "n_components",
        ),
        ("ValueError: perplexity (30.0) must be less than n_samples (30)", [], "argument-refused", "perplexity=min"),
        (
            "ValueError: Expected n_samples >= n_components but got n_components = 50, n_samples = 30",
            [],
            "dataset-empty",
            "ask for no more than",
        ),
        (
            "ValueError: Number of labels is 1. Valid values are 2 to n_samples - 1 (inclusive)",
            [],
            "argument-refused",
            "len(set(labels))",
        ),
        (
            "ValueError: Expected n_neighbors <= n_samples_fit, but n_neighbors = 6, n_samples_fit = 3, n_samples = 3",
            ["imblearn/over_sampling/_smote/base.py _fit_resample"],
            "dataset-empty",
            "k_neighbors",
        ),
        (
            (
                "ValueError: Expected n_neighbors <= n_samples_fit, but n_neighbors = 50, n_samples_fit = 30, "
                "n_samples = 30"
            ),
            [],
            "argument-refused",
            "n_neighbors",
        ),
        (
            "ValueError: The target 'y' needs to have more than 1 class. Got 1 class instead",
            [],
            "dataset-empty",
            "Mend how they are read",
        ),
        (
            'ValueError: "sampling_strategy" can be a float only when the type of target is binary. For multi-class,',
            [],
            "argument-refused",
            "SMOTE(sampling_strategy='auto')",
        ),
        ("ValueError: classes should have valid labels that are in y", [], "argument-refused", "classes=np.unique"),
        (
            "ValueError: Input X contains infinity or a value too large for dtype('float64').",
            [],
            "loss-nan",
            "np.isfinite(X).all(axis=1)",
        ),
        (
            "ValueError: Complex data not supported [[-0.-1.96265255j -0.-0.83403203j 0.+1.99383675j -0.-0.66665975j]",
            ["sklearn/utils/validation.py check_array"],
            "argument-refused",
            "np.abs()",
        ),
        (
            "ValueError: Negative values in data passed to MultinomialNB (input X).",
            [],
            "argument-refused",
            "use GaussianNB, or scale the",
        ),
        (
            "ValueError: could not convert string to float: 'a'",
            ["sklearn/utils/validation.py check_array"],
            "argument-refused",
            "drop the columns of paths",
        ),
        (
            "ValueError: The feature names should match those that were passed during fit. Feature names unseen at",
            [],
            "argument-refused",
            "model.feature_names_in_",
        ),
        (
            "TypeError: Feature names are only supported if all input features have string names, but your input has",
            [],
            "argument-refused",
            "X.columns.astype(str)",
        ),
        (
            "ValueError: Invalid parameter 'C' for estimator Pipeline(steps=[('svc', SVC())]). Valid parameters are:",
            [],
            "argument-refused",
            "estimator.get_params()",
        ),
        (
            "ValueError: Found unknown categories ['b'] in column 0 during transform",
            [],
            "speaker-unknown",
            "handle_unknown='ignore'",
        ),
        (
            "ValueError: y contains previously unseen labels: [3]",
            ["sklearn/preprocessing/_label.py inverse_transform"],
            "speaker-unknown",
            "len(encoder.classes_)",
        ),
        (
            "NotImplementedError: Please use HDF reader for matlab v7.3 files, e.g. h5py",
            [],
            "argument-refused",
            "h5py.File(path)",
        ),
        (
            "ValueError: Input vector should be 1-D.",
            ["scipy/spatial/distance.py _validate_vector"],
            "feature-shape-mismatch",
            "x.ravel()",
        ),
        (
            "ValueError: XA and XB must have the same number of columns (i.e. feature dimension.)",
            [],
            "feature-shape-mismatch",
            "give one row for each",
        ),
        (
            "pandas.errors.IntCastingNaNError: Cannot convert non-finite values (NA or inf) to integer. Replace or",
            [],
            "value-missing",
            "dropna(subset=[column])",
        ),
        (
            "ValueError: cannot convert float NaN to integer",
            ["pandas/_libs/lib.pyx pandas._libs.lib.map_infer"],
            "value-missing",
            "dropna(subset=[column])",
        ),
        (
            "ValueError: Per-column arrays must each be 1-dimensional",
            ["pandas/core/internals/construction.py _extract_index"],
            "feature-shape-mismatch",
            "x.argmax(axis=1)",
        ),
        ("pandas.errors.InvalidIndexError: (slice(None, None, None), 0)", [], "project-bug", "to_numpy()"),
        ("OSError: Cannot save file into a non-existent directory: 'no'", [], "file-missing", "exist_ok=True"),
        ("pandas.errors.EmptyDataError: No columns to parse from file", [], "dataset-empty", "seek(0)"),
        (
            "ValueError: Cannot take a larger sample than population when 'replace=False'",
            [],
            "dataset-empty",
            "replace=True",
        ),
        ("AttributeError: 'Series' object has no attribute 'reshape'", [], "project-bug", "np.stack(column)"),
        (
            "TypeError: loop of ufunc does not support argument 0 of type float which has no callable log method",
            [],
            "argument-refused",
            "dtype=float",
        ),
        (
            "ValueError: x and y can be no greater than 2D, but have shapes (30,) and (30, 5, 6)",
            [],
            "argument-refused",
            "squeeze()",
        ),
        (
            "ValueError: shape mismatch: objects cannot be broadcast to a single shape. Mismatch is between 'x' with",
            ["matplotlib/axes/_axes.py bar"],
            "argument-refused",
            "value_counts()",
        ),
        ("AttributeError: 'numpy.ndarray' object has no attribute 'plot'", [], "project-bug", "axes.ravel()"),
        (
            "OSError: 'seaborn-whitegrid' is not a valid package style, path of style file, URL of style file, or",
            [],
            "matplotlib-too-new",
            "plt.style.use('seaborn-v0_8-whitegrid')",
        ),
        (
            "TypeError: barplot() takes from 0 to 1 positional arguments but 2 were given",
            [],
            "argument-refused",
            "data=df",
        ),
        (
            "AttributeError: predict_proba is not available when probability=False",
            [],
            "argument-refused",
            "SVC(probability=True)",
        ),
        (
            "AttributeError: 'LinearSVC' object has no attribute 'predict_proba'",
            [],
            "argument-refused",
            "decision_function()",
        ),
        (
            (
                "ValueError: Fitting the mixture model failed because some components have ill-defined empirical"
                " covariance (for instance caused by"
            ),
            [],
            "argument-refused",
            "covariance_type='diag'",
        ),
        ("AttributeError: 'SMOTE' object has no attribute 'fit_sample'", [], "project-bug", "fit_resample"),
        (
            "TypeError: OneHotEncoder.__init__() got an unexpected keyword argument 'sparse'",
            [],
            "argument-refused",
            "sparse_output",
        ),
        (
            (
                "sklearn.utils._param_validation.InvalidParameterError: The 'classes' parameter of "
                "compute_class_weight must be an instance of"
            ),
            [],
            "argument-refused",
            "compute_class_weight",
        ),
        (
            "ValueError: setting an array element with a sequence.",
            ["sklearn/utils/validation.py check_array"],
            "feature-shape-mismatch",
            "np.stack()",
        ),
        ("ValueError: Digital filter critical frequencies must be 0 < Wn < 1", [], "argument-refused", "fs=rate"),
        ("ValueError: noverlap must be less than nperseg.", [], "argument-refused", "x.mean(axis=1)"),
        (
            "ValueError: nfft must be greater than or equal to nperseg.",
            [],
            "argument-refused",
            "raise nfft to nperseg or",
        ),
        ("ValueError: in1 and in2 should have the same dimensionality", [], "feature-shape-mismatch", "squeeze()"),
        (
            "librosa.util.exceptions.ParameterError: Audio data must be of type numpy.ndarray",
            [],
            "argument-refused",
            "librosa.load(path)",
        ),
        (
            "librosa.util.exceptions.ParameterError: Frequency band exceeds Nyquist. Reduce either fmin or n_bands.",
            [],
            "argument-refused",
            "n_bands=4",
        ),
        (
            (
                "librosa.util.exceptions.ParameterError: Wavelet basis with max frequency=4068.407861069077 "
                "would exceed the Nyquist frequency=4000.0."
            ),
            ["librosa/core/constantq.py vqt"],
            "argument-refused",
            "n_octaves",
        ),
        (
            "librosa.util.exceptions.ParameterError: Target size (256) must be at least input size (400)",
            ["librosa/core/spectrum.py stft"],
            "argument-refused",
            "win_length",
        ),
        (
            "librosa.util.exceptions.ParameterError: Target size (100) must be at least input size (16000)",
            ["librosa/util/utils.py pad_center"],
            "argument-refused",
            "librosa.util.fix_length",
        ),
        (
            "librosa.util.exceptions.ParameterError: n_fft=2048 is too large for uncentered analysis of input signal",
            [],
            "stft-clip-too-short",
            "librosa.util.fix_length",
        ),
        (
            "librosa.util.exceptions.ParameterError: hop_length=160.0 must be a positive integer",
            [],
            "argument-refused",
            "win_length",
        ),
        (
            (
                "librosa.util.exceptions.ParameterError: Since S.shape[-2] is 257, frame_length is expected to "
                "be 512 or 513; found"
            ),
            [],
            "argument-refused",
            "frame_length",
        ),
        ("TypeError: Invalid file: nan", [], "value-missing", "dropna(subset=[column])"),
        ("TypeError: Invalid file: ['a.wav']", [], "argument-refused", "load them one at a"),
        (
            "TypeError: Invalid file: array([ 0.19600582, 0.04446191, 0.10874867, ..., 0.15770973, 0.08301185,",
            [],
            "argument-refused",
            "loads them again, use them",
        ),
        (
            "ValueError: Invalid shape: (1, 1, 16000) (too many dimensions)",
            ["soundfile.py _array_io"],
            "feature-shape-mismatch",
            "squeeze()",
        ),
        ("TypeError: an integer is required", ["soundfile.py _create_info_struct"], "argument-refused", "int(rate))"),
        ("TypeError: samplerate must be specified", ["soundfile.py _create_info_struct"], "argument-refused", "PCM_16"),
        (
            "AttributeError: 'int' object has no attribute 'dtype'",
            ["scipy/io/wavfile.py write"],
            "argument-refused",
            "np.asarray(samples))",
        ),
        (
            "struct.error: ushort format requires 0 <= number <= 65535",
            ["scipy/io/wavfile.py write"],
            "feature-shape-mismatch",
            "samples.squeeze()",
        ),
        ("EOFError", ["wave.py initfp"], "audio-unreadable", "seek(0)"),
        (
            "ValueError: Crossfade is longer than the appended AudioSegment (100ms > 20ms)",
            [],
            "stft-clip-too-short",
            "crossfade=min",
        ),
        ("ValueError: Array audio input must be a 1D or 2D array", [], "feature-shape-mismatch", "squeeze()"),
        (
            "ValueError: Audio data must be between -1 and 1 when normalize=False.",
            [],
            "argument-refused",
            "normalize=False",
        ),
        (
            "ValueError: could not convert string to float: 'gone.wav'",
            ["IPython/lib/display.py _validate_and_normalize_with_numpy"],
            "file-missing",
            "correct the path, which counts",
        ),
        (
            "speech_recognition.exceptions.UnknownValueError",
            ["speech_recognition/recognizers/google.py convert_to_result"],
            "audio-unreadable",
            "audio.get_wav_data()",
        ),
        (
            "speech_recognition.exceptions.WaitTimeoutError: listening timed out while waiting for phrase to start",
            [],
            "argument-refused",
            "adjust_for_ambient_noise(source)",
        ),
        ("AssertionError: Source must be an audio source", [], "argument-refused", "sr.AudioData(samples.tobytes()"),
        (
            "AssertionError: Audio source must be entered before recording, see documentation for ``AudioSource``;",
            [],
            "argument-refused",
            "sr.Microphone.list_microphone_names()",
        ),
        (
            "ValueError: one or more references are empty strings",
            [],
            "argument-refused",
            "drop each pair whose normalised",
        ),
        (
            (
                "ValueError: After applying the transforms on the reference and hypothesis sentences, their "
                "lengths must match. Instead got 2 reference"
            ),
            [],
            "argument-refused",
            "two lists of sentences, with",
        ),
        (
            "ValueError: After applying the transformation, each reference should be a list of strings, with each",
            [],
            "argument-refused",
            "jiwer.ReduceToListOfListOfWords()",
        ),
        (
            "TypeError: expected string or bytes-like object, got 'float'",
            ["jiwer/transforms.py process_string"],
            "argument-refused",
            "column.fillna('').astype(str).tolist()",
        ),
        (
            "ValueError: The length of the input vector x must be greater than padlen, which is 18.",
            ["scipy/signal/_signaltools.py _validate_pad"],
            "stft-clip-too-short",
            "axis=0",
        ),
        (
            "librosa.util.exceptions.ParameterError: Invalid shape for monophonic audio: ndim=2, shape=(16000, 2)",
            [],
            "feature-shape-mismatch",
            "librosa.to_mono(y)",
        ),
        (
            "librosa.util.exceptions.ParameterError: Audio buffer is not finite everywhere",
            ["librosa/util/utils.py valid_audio"],
            "loss-nan",
            "np.isfinite(y).all()",
        ),
        (
            "AttributeError: module 'librosa.display' has no attribute 'waveplot'",
            [],
            "librosa-too-new",
            "Call librosa.display.waveshow(y, sr=sr) in its",
        ),
        (
            "TypeError: No format specified and unable to get format from file extension: <_io.BytesIO object>",
            [],
            "argument-refused",
            "format='WAV'",
        ),
        (
            "ValueError: Audio file could not be read as PCM WAV, AIFF/AIFF-C, or Native FLAC; check if file is",
            [],
            "audio-unreadable",
            "subtype='PCM_16'",
        ),
        (
            "AttributeError: module 'jiwer' has no attribute 'compute_measures'",
            [],
            "package-too-new",
            "jiwer.process_words",
        ),
        (
            "TypeError: wer() got an unexpected keyword argument 'truth_transform'",
            [],
            "argument-refused",
            "reference_transform",
        ),
        (
            "sklearn.exceptions.NotFittedError: predict_proba is not available when fitted with probability=False",
            [],
            "argument-refused",
            "probability=True",
        ),
        (
            "ValueError: attempt to get argmax of an empty sequence",
            ["numpy/_core/fromnumeric.py argmax"],
            "array-empty",
            "skip the empty ones",
        ),
        (
            "KeyError: \"['path'] not found in axis\"",
            ["pandas/core/indexes/base.py drop"],
            "file-list-malformed",
            "drop(columns=",
        ),
    ],
)
def test_the_answer_names_the_edit(error, called, cause, edit):
    finding = first(log_of(error, *called))
    assert finding.cause == cause
    assert edit in finding.fix


@pytest.mark.parametrize(
    ("error", "called", "edit"),
    [
        ("ValueError: cannot convert float NaN to integer", [], "dropna"),
        ("ValueError: could not convert string to float: 'high'", [], "OneHotEncoder"),
        ("ValueError: could not convert string to float: 'high'", [], "correct the path"),
        ("ValueError: Trailing data", [], "lines=True"),
        ("ValueError: setting an array element with a sequence.", [], "average each clip"),
        (
            "ValueError: Expected n_neighbors <= n_samples, but n_samples = 3",
            ["sklearn/neighbors/_base.py kneighbors"],
            "k_neighbors",
        ),
        ("ValueError: Expected 2D array, got 1D array instead: array=[0.5 1.5].", [], "no clip"),
        (
            """KeyError: "None of [Index(['path'], dtype='object')] are in the [columns]\"""",
            ["pandas/core/frame.py __getitem__"],
            "for rows",
        ),
        ("TypeError: Embedding.__init__() got an unexpected keyword argument 'sparse'", [], "sparse_output"),
        ("TypeError: an integer is required", [], "soundfile"),
        ("EOFError: Ran out of input", ["torch/serialization.py _legacy_load"], "WAV"),
        ("ValueError: shape mismatch: objects cannot be broadcast to a single shape", [], "bar chart"),
        ("OSError: 'seaborn-v0_8-whitegird' is not a valid package style", [], "Write seaborn-v0_8"),
        ("ValueError: buffer size must be a multiple of element size", ["gguf/gguf_reader.py _get"], "WebM"),
    ],
)
def test_a_look_alike_gets_another_answer(error, called, edit):
    for finding in DIAGNOSER.read(log_of(error, *called)).findings:
        assert edit not in finding.problem + finding.fix
