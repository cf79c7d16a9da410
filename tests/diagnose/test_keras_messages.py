"""What Keras, TensorFlow and h5py say gets the edit that mends it, and a look-alike does not."""

import pytest
from diagnose.test_reasoning import DIAGNOSER, SITE, trace


def raised(error, file="keras/src/utils/traceback_utils.py", function="error_handler", code="raise e"):
    return trace(error, "/w/train.py <module> main()", f"{SITE}/{file} {function} {code}")


def answer(log):
    return [(found.cause, f"{found.problem} {found.fix}") for found in DIAGNOSER.read(log).findings[:1]]


@pytest.mark.parametrize(
    ("log", "cause", "said"),
    [
        (
            raised("ValueError: No model config found in the file at w.weights.h5."),
            "checkpoint-mismatch",
            "model_from_json",
        ),
        (
            raised("ValueError: You are loading weights into a model that has not yet been built."),
            "project-bug",
            "keras.Input",
        ),
        (
            raised("ValueError: Layer count mismatch when loading weights from file."),
            "checkpoint-mismatch",
            "load_model",
        ),
        (
            raised(
                "ValueError: Cannot assign value to variable 'k': Shape mismatch.The variable shape (4, 7)",
                "keras/saving/hdf5_format.py",
                "load_weights",
            ),
            "checkpoint-mismatch",
            "load_model",
        ),
        (
            raised(
                "ValueError: File format not supported: filepath=sm. Keras 3 only supports V3 `.keras` "
                "files, legacy H5 format files (`.h5` extension)."
            ),
            "package-too-new",
            "TFSMLayer",
        ),
        (
            raised("ValueError: Unrecognized keyword arguments passed to LSTM: {'time_major': False}"),
            "package-too-new",
            "time_major",
        ),
        (
            raised(
                "TypeError: Could not deserialize class 'Functional' because its parent module "
                "keras.src.models.functional cannot be imported."
            ),
            "package-too-old",
            "2.16",
        ),
        (
            raised(
                "ValueError: File not found: filepath=a.keras. Please ensure the file is an accessible "
                "`.keras` zip file."
            ),
            "model-file-missing",
            "ends in .h5",
        ),
        (raised("OSError: No file or directory found at absent_model"), "model-file-missing", "model.save"),
        (
            raised("OSError: SavedModel file does not exist at: e/{saved_model.pbtxt|saved_model.pb}"),
            "model-file-missing",
            "saved_model.pb",
        ),
        (raised("ValueError: The `save_format` argument is deprecated in Keras 3."), "package-too-new", "model.export"),
        (
            raised(
                "ValueError: Requested the deserialization of a `Lambda` layer whose `function` is a Python lambda."
            ),
            "checkpoint-mismatch",
            "load_weights",
        ),
        (
            raised(
                "NameError: Exception encountered when calling Lambda.call(). name 'tf' is not defined "
                "Arguments received by Lambda.call(): • inputs=tf.Tensor(shape=(8, 4), dtype=float32) • "
                "mask=None • training=None"
            ),
            "checkpoint-mismatch",
            "load_weights",
        ),
        (
            raised("ValueError: Could not deserialize 'keras.metrics.mse' because it is not a KerasSaveable subclass"),
            "checkpoint-mismatch",
            "compile=False",
        ),
        (
            raised(
                "NotImplementedError: Layer C has arguments ['a'] in `__init__` and therefore must "
                "override `get_config()`."
            ),
            "project-bug",
            "get_config",
        ),
        (
            raised(
                "TypeError: Error when deserializing class 'Pool'. Pool.__init__() got an unexpected "
                "keyword argument 'name'"
            ),
            "project-bug",
            "**kwargs",
        ),
        (
            raised(
                "NotImplementedError: Saving the model to HDF5 format requires the model to be a "
                "Functional model or a Sequential model."
            ),
            "project-bug",
            "model.save_weights",
        ),
        (
            raised("AttributeError: '_UserObject' object has no attribute 'predict'"),
            "project-bug",
            "keras.models.load_model",
        ),
        (
            raised("ImportError: `keras.optimizers.legacy` is not supported in Keras 3."),
            "package-too-new",
            "keras.optimizers.Adam",
        ),
        (
            raised("ImportError: cannot import name 'np_utils' from 'keras.utils'"),
            "package-too-new",
            "tensorflow.keras.utils",
        ),
        (raised("ModuleNotFoundError: No module named 'keras.layers.core'"), "package-too-new", "InputSpec"),
        (
            raised("ModuleNotFoundError: No module named 'keras.preprocessing.text'"),
            "package-too-new",
            "tensorflow.keras.preprocessing.text",
        ),
        (
            raised("ModuleNotFoundError: No module named 'tensorflow.keras.layers.experimental'"),
            "package-too-new",
            "experimental.preprocessing",
        ),
        (raised("ImportError: cannot import name 'CuDNNLSTM' from 'keras.layers'"), "package-too-new", "cuDNN"),
        (
            raised("ModuleNotFoundError: No module named 'keras.wrappers.scikit_learn'"),
            "package-too-new",
            "KerasClassifier",
        ),
        (
            raised("AttributeError: module 'keras.backend' has no attribute 'ctc_batch_cost'"),
            "package-too-new",
            "tensorflow.keras",
        ),
        (
            raised("AttributeError: module 'keras.optimizers' has no attribute 'rmsprop'"),
            "package-too-new",
            "tensorflow.keras.optimizers",
        ),
        (
            raised("TypeError: Trainer.fit() got an unexpected keyword argument 'workers'"),
            "package-too-new",
            "PyDataset",
        ),
        (raised("TypeError: Trainer.fit() got an unexpected keyword argument 'nb_epoch'"), "package-too-new", "epochs"),
        (
            raised("TypeError: ModelCheckpoint.__init__() got an unexpected keyword argument 'period'"),
            "package-too-new",
            "save_freq",
        ),
        (raised("AttributeError: 'Adam' object has no attribute 'lr'"), "package-too-new", "optimizer.learning_rate"),
        (
            raised("AttributeError: 'Dense' object has no attribute 'output_shape'"),
            "package-too-new",
            "layer.output.shape",
        ),
        (raised("AttributeError: 'Mean' object has no attribute 'reset_states'"), "package-too-new", "reset_state()"),
        (
            raised("ValueError: `name` must be passed as a keyword argument. Received: add_weight('w', ...)."),
            "package-too-new",
            "self.add_weight",
        ),
        (
            raised("AttributeError: The layer sequential_28 has never been called and thus has no defined input."),
            "package-too-new",
            "keras.Input",
        ),
        (
            raised("RuntimeError: tf.placeholder() is not compatible with eager execution."),
            "package-too-new",
            "tf.compat.v1.disable_eager_execution",
        ),
        (
            raised("ValueError: A KerasTensor cannot be used as input to a TensorFlow function."),
            "project-bug",
            "keras.ops",
        ),
        (raised("ValueError: Only input tensors may be passed as positional arguments."), "project-bug", "np.array"),
        (
            raised(
                "TypeError: Inputs to a layer should be tensors. Got: <keras.layers.core.dense.Dense "
                "object at 0x7f4c906516f0>"
            ),
            "project-bug",
            "Dense(8)(x)",
        ),
        (
            raised("ValueError: Only instances of `keras.Layer` can be added to a Sequential model."),
            "project-bug",
            "tensorflow.keras",
        ),
        (raised("ValueError: Output with path `` is not connected to `inputs`"), "project-bug", "every Input"),
        (
            raised('ValueError: The name "d" is used 2 times in the model. All operation names should be unique.'),
            "project-bug",
            "name=",
        ),
        (raised("ValueError: No such layer: dense_900."), "project-bug", "model.summary"),
        (
            raised(
                "ValueError: A `Concatenate` layer requires inputs with matching shapes except for the "
                "concatenation axis."
            ),
            "feature-shape-mismatch",
            "axis=",
        ),
        (
            raised(
                "ValueError: The total size of the tensor must be unchanged. Received: input_shape=(4, "
                "3), target_shape=(5, 5)"
            ),
            "feature-shape-mismatch",
            "input_shape",
        ),
        (
            raised("ValueError: Shapes used to initialize variables must be fully-defined (no `None` dimensions)."),
            "feature-shape-mismatch",
            "GlobalAveragePooling1D",
        ),
        (raised("ValueError: Cannot convert '40' to a shape."), "argument-refused", "tuple"),
        (raised("ValueError: You must call `compile()` before using the model."), "project-bug", "model.compile"),
        (
            raised(
                "ValueError: Target data is missing. Your model was compiled with loss=mse, and therefore"
                " expects target data to be provided in `fit()`."
            ),
            "project-bug",
            "autoencoder",
        ),
        (
            raised("ValueError: When providing `x` as a tf.data.Dataset, `y` should not be passed."),
            "argument-refused",
            "validation_data=",
        ),
        (raised("ValueError: No gradients provided for any variable."), "autograd-misused", "tf.GradientTape"),
        (
            raised(
                "ValueError: Unknown variable: <Variable dtype=float32>. This optimizer can only be "
                "called for the variables it was originally built with."
            ),
            "project-bug",
            "new optimiser",
        ),
        (
            raised("ValueError: tf.function only supports singleton tf.Variables created on the first call."),
            "project-bug",
            "__init__",
        ),
        (
            raised(
                "ValueError: Failed to find data adapter that can handle input: <class 'numpy.ndarray'>, "
                "(<class 'list'> containing values of types {\"<class 'int'>\"})"
            ),
            "dtype-mismatch",
            "np.array",
        ),
        (
            raised(
                "ValueError: `validation_split` is only supported for Tensors or NumPy arrays, found "
                "following types in the input: [<class "
                "'tensorflow.python.data.ops.batch_op._BatchDataset'>]"
            ),
            "argument-refused",
            "np.array",
        ),
        (raised("ValueError: The PyDataset has length 0"), "dataset-empty", "batch_size"),
        (
            raised("ValueError: math domain error", "keras/src/utils/progbar.py", "update"),
            "dataset-empty",
            "batch_size",
        ),
        (
            raised(
                "TypeError: `output_signature` must contain objects that are subclass of `tf.TypeSpec` "
                "but found <class 'list'> which is not."
            ),
            "project-bug",
            "tuple",
        ),
        (
            raised("ValueError: `class_weight` must be a dict-like mapping of class indices to weights."),
            "argument-refused",
            "class_weight=dict",
        ),
        (
            raised(
                "AttributeError: 'list' object has no attribute 'keys'",
                "keras/engine/data_adapter.py",
                "weigh",
                "ids = sorted(class_weight.keys())",
            ),
            "argument-refused",
            "class_weight=dict",
        ),
        (
            raised("ValueError: Expected `metrics` argument to be a list, tuple, or dict."),
            "argument-refused",
            "in a list",
        ),
        (
            raised(
                "ValueError: For a model with multiple outputs, when providing the `metrics` argument as "
                "a list, it should have as many entries as the model has outputs."
            ),
            "argument-refused",
            "one list for each",
        ),
        (
            raised("ValueError: Could not interpret optimizer identifier: <object object at 0x7ffaf9087240>"),
            "argument-refused",
            "tensorflow.keras",
        ),
        (
            raised("ValueError: Could not interpret loss identifier: categorical_cross_entropy"),
            "argument-refused",
            "Spell it",
        ),
        (
            raised("ValueError: Unknown loss function: 'cross_entropy'", "keras/engine/training.py", "train_function"),
            "argument-refused",
            "Spell it",
        ),
        (
            raised(
                "ValueError: EarlyStopping callback received monitor=val_wer but Keras isn't able to "
                "automatically determine whether that metric should be maximized or minimized."
            ),
            "argument-refused",
            "mode=",
        ),
        (
            raised(
                "TypeError: This optimizer was created with a `LearningRateSchedule` object as its "
                "`learning_rate` constructor argument, hence its learning rate is not settable."
            ),
            "project-bug",
            "ReduceLROnPlateau",
        ),
        (
            raised(
                "ValueError: Invalid input shape for input x. Expected shape (None, 4), but input has "
                "incompatible shape (4,)"
            ),
            "feature-shape-mismatch",
            "keras.Input",
        ),
        (
            raised(
                "ValueError: Input 0 with name 'None' of layer 'dense_9' is incompatible with the layer: "
                "expected dtype=float32, found dtype=int32"
            ),
            "dtype-mismatch",
            "tf.cast",
        ),
        (
            raised(
                "InvalidArgumentError: indices[0,1] = 5 is not in [0, 5)", "keras/src/layers/core/embedding.py", "call"
            ),
            "config-mismatch",
            "input_dim",
        ),
        (
            raised(
                "IndexError: index 3 is out of bounds for axis 1 with size 3",
                "keras/utils/np_utils.py",
                "to_categorical",
            ),
            "feature-shape-mismatch",
            "LabelEncoder",
        ),
        (
            raised(
                "ValueError: invalid literal for int() with base 10: 'sad'", "keras/utils/np_utils.py", "to_categorical"
            ),
            "dtype-mismatch",
            "to_categorical",
        ),
        (
            raised("TypeError: Input 'y' of 'Mul' Op has type int32 that does not match type float32 of argument 'x'."),
            "dtype-mismatch",
            "tf.cast",
        ),
        (raised("AttributeError: 'SymbolicTensor' object has no attribute 'numpy'"), "project-bug", "Dataset.map"),
        (
            raised("TypeError: expected str, bytes or os.PathLike object, not SymbolicTensor"),
            "project-bug",
            "tf.numpy_function",
        ),
        (
            raised("OperatorNotAllowedInGraphError: Iterating over a symbolic `tf.Tensor` is not allowed."),
            "project-bug",
            "tf.shape",
        ),
        (
            raised("ValueError: as_list() is not defined on an unknown TensorShape."),
            "feature-shape-mismatch",
            "tf.ensure_shape",
        ),
        (
            raised("ValueError: Can't convert non-rectangular Python sequence to Tensor."),
            "feature-shape-mismatch",
            "keras.utils.pad_sequences",
        ),
        (
            raised(
                "TypeError: `generator` yielded an element of shape (8, 4) where an element of shape (8, "
                "5) was expected. [[{{node PyFunc}}]]"
            ),
            "feature-shape-mismatch",
            "output_signature",
        ),
        (raised("TypeError: '_BatchDataset' object is not subscriptable"), "project-bug", "dataset.element_spec"),
        (
            raised("TypeError: 'tensorflow.python.framework.ops.EagerTensor' object does not support item assignment"),
            "project-bug",
            "tf.where",
        ),
        (raised("AttributeError: EagerTensor object has no attribute 'reshape'."), "project-bug", "Dataset.map"),
        (
            raised(
                "InvalidArgumentError: Expected 'tf.Tensor(False, shape=(), dtype=bool)' to be true. "
                "Summarized data: b'No files matched pattern: clips/*.wav'"
            ),
            "dataset-empty",
            "unpacked",
        ),
        (
            raised(
                "TypeError: Input 'filename' of 'ReadFile' Op has type float32 that does not match "
                "expected type of string."
            ),
            "dataset-empty",
            "list's length",
        ),
        (
            raised("InvalidArgumentError: buffer_size must be greater than zero [Op:ShuffleDatasetV3]"),
            "dataset-empty",
            "unpacked",
        ),
        (
            raised("InvalidArgumentError: Matrix size-incompatible: In[0]: [2,3], In[1]: [4,2]"),
            "feature-shape-mismatch",
            "transpose",
        ),
        (
            raised(
                "InvalidArgumentError: ConcatOp : Dimension 1 in both shapes must be equal: shape[0] = "
                "[2,3] vs. shape[1] = [4,2]"
            ),
            "feature-shape-mismatch",
            "tf.concat",
        ),
        (
            raised("InvalidArgumentError: Can only read 16-bit WAV files, but received 24"),
            "audio-unreadable",
            "soundfile.write",
        ),
        (
            raised("InvalidArgumentError: Header mismatch: Expected RIFF but found ID3\x04"),
            "audio-unreadable",
            "tf.io.read_file",
        ),
        (
            raised("InvalidArgumentError: Data too short when trying to read string"),
            "audio-unreadable",
            "tf.audio.decode_wav",
        ),
        (
            raised("InvalidArgumentError: Can not squeeze dim[1], expected a dimension of 1, got 2"),
            "feature-shape-mismatch",
            "desired_channels=1",
        ),
        (raised("InvalidArgumentError: Dimension -1000 must be >= 0"), "feature-shape-mismatch", "padding"),
        (
            raised("InvalidArgumentError: All labels must be nonnegative integers, batch: 0 labels: -1,2"),
            "config-mismatch",
            "one unit more",
        ),
        (raised("InvalidArgumentError: Labels length is zero in batch 0"), "dataset-incomplete", "label_length"),
        (
            raised(
                "ValueError: Cannot set tensor: Got value of type FLOAT64 but expected type FLOAT32 for "
                "input 0, name: x"
            ),
            "dtype-mismatch",
            "x.astype",
        ),
        (
            raised("ValueError: Cannot set tensor: Dimension mismatch."),
            "feature-shape-mismatch",
            "interpreter.get_input_details",
        ),
        (
            raised(
                "ValueError: Tensor must have rank 3. Received rank 1",
                "tensorboard/plugins/audio/summary_v2.py",
                "audio",
            ),
            "feature-shape-mismatch",
            "tf.reshape",
        ),
        (
            raised(
                "OSError: Unable to synchronously open file (truncated file: eof = 3000, "
                "sblock->base_addr = 0, stored_eof = 20056)"
            ),
            "checkpoint-damaged",
            "download or save",
        ),
        (
            raised("OSError: Unable to synchronously create file (unable to truncate a file which is already open)"),
            "file-in-use",
            "h5py.File",
        ),
        (
            raised(
                "BlockingIOError: [Errno 11] Unable to synchronously open file (unable to lock file, "
                "errno = 11, error message = 'Resource temporarily unavailable')"
            ),
            "file-in-use",
            "HDF5_USE_FILE_LOCKING=FALSE",
        ),
        (
            raised("ValueError: Unable to synchronously create dataset (no write intent on file)"),
            "project-bug",
            "h5py.File",
        ),
        (
            raised("KeyError: \"Unable to synchronously open object (object 'mfcc' doesn't exist)\""),
            "config-key-missing",
            "f.keys()",
        ),
        (raised("ValueError: Invalid group (or file) id", "h5py/_hl/group.py", "__len__"), "project-bug", "h5py.File"),
        (raised("AttributeError: 'Dataset' object has no attribute 'value'"), "package-too-new", "[()]"),
        (
            raised("TypeError: Object dtype dtype('O') has no native HDF5 equivalent"),
            "dtype-mismatch",
            "dtype=h5py.string_dtype",
        ),
        (raised("TypeError: No conversion path for dtype: dtype('<U3')"), "dtype-mismatch", "f.create_dataset"),
        (raised("TypeError: Indexing elements must be in increasing order"), "project-bug", "np.unique"),
        (raised("TypeError: Only chunked datasets can be resized"), "project-bug", "maxshape="),
        (raised("TypeError: Can't broadcast (7,) -> (4,)"), "feature-shape-mismatch", "pad or cut"),
        (raised("TypeError: h5py objects cannot be pickled"), "project-bug", "__init__"),
        (
            raised("ValueError: Unable to load weights saved in HDF5 format into a subclassed Model"),
            "project-bug",
            "call the model once",
        ),
        (
            raised("ValueError: Layer count mismatch when loading weights from file. Model expected 0 layers"),
            "project-bug",
            "call the model once",
        ),
        (raised("ValueError: Unknown layer: 'TFOpLambda'"), "package-too-new", "tf-keras"),
        (raised("ValueError: Unknown layer: 'CTCLayer'"), "checkpoint-mismatch", "custom_objects"),
        (raised("ValueError: Unknown activation function: Relu"), "checkpoint-mismatch", "spelling"),
    ],
)
def test_the_message_gives_the_edit(log, cause, said):
    ((found, words),) = answer(log)
    assert found == cause
    assert said in words


@pytest.mark.parametrize(
    ("error", "file", "unsaid"),
    [
        (
            "TypeError: ModelCheckpoint.__init__() got an unexpected keyword argument 'period'",
            "pytorch_lightning/cli.py",
            "Keras",
        ),
        ("TypeError: Trainer.fit() got an unexpected keyword argument 'workers'", "choir/fit.py", "Keras"),
        ("TypeError: Voice.__init__() got an unexpected keyword argument 'name'", "choir/voice.py", "Keras"),
        ("AttributeError: 'Adam' object has no attribute 'lr'", "choir/fit.py", "Keras"),
        ("AttributeError: 'Conv1d' object has no attribute 'output_shape'", "torch/nn/modules/module.py", "Keras"),
        ("AttributeError: 'Dataset' object has no attribute 'value'", "xarray/core/common.py", "h5py"),
        ("AttributeError: 'Dataset' object has no attribute 'values'", "choir/data.py", "h5py"),
        ("AttributeError: 'list' object has no attribute 'keys'", "keras/src/layers/layer.py", "class_weight"),
        ("AttributeError: module 'keras.backend' has no attribute 'set_session'", "choir/fit.py", "as K"),
        ("ValueError: math domain error", "keras/src/callbacks/callback.py", "no batch"),
        ("IndexError: index 3 is out of bounds for axis 1 with size 3", "choir/labels.py", "to_categorical"),
        ("InvalidArgumentError: Dimension -1 must be >= 0", "tensorflow/python/ops/array_ops.py", "padding"),
        (
            "KeyError: 'Exception encountered when calling Functional.call(). mel'",
            "keras/src/ops/function.py",
            "every Input",
        ),
        ("ModuleNotFoundError: No module named 'keras'", "choir/fit.py", "inner module"),
        (
            "ValueError: Unrecognized keyword arguments passed to LSTM: {'size': 4}",
            "keras/src/layers/layer.py",
            "tf-keras",
        ),
    ],
)
def test_a_look_alike_is_not_given_it(error, file, unsaid):
    assert not any(unsaid in words for _, words in answer(raised(error, file)))
