"""What torch, Lightning and the libraries of Hugging Face say of a wrong call gets its edit."""

import pytest
from diagnose.test_reasoning import DIAGNOSER, SITE, trace


def raised(error, file=None, function="forward", code="raise error"):
    """Write a traceback that ends in a library's file, or else in the project's line."""
    if file is None:
        return trace(error, f"/w/train.py <module> {code}")
    return trace(error, "/w/train.py <module> run()", f"{SITE}/{file} {function} {code}")


@pytest.mark.parametrize(
    ("log", "cause", "edit"),
    [
        (
            raised("TypeError: 'torchcodec.decoders.AudioDecoder' object is not subscriptable"),
            "package-too-new",
            "decode=False",
        ),
        (
            raised(
                "FileNotFoundError: No such files: '/w/dd/dataset_info.json', nor "
                "'/w/dd/state.json' found. Expected to load a `Dataset` object, but got a "
                "`DatasetDict`"
            ),
            "wrong-usage",
            "load_from_disk",
        ),
        (
            raised("ValueError: You are trying to load a dataset that was saved using `save_to_disk`"),
            "wrong-usage",
            "load_from_disk",
        ),
        (
            raised("FileNotFoundError: Directory ck is neither a `Dataset` directory nor a `DatasetDict` directory."),
            "file-missing",
            "audiofolder",
        ),
        (
            raised("PermissionError: Tried to overwrite /w/d but a dataset can't overwrite itself."),
            "wrong-usage",
            "new folder",
        ),
        (
            raised("AttributeError: 'DatasetDict' object has no attribute 'train_test_split'"),
            "project-bug",
            "split='train'",
        ),
        (raised("TypeError: 'Dataset' object does not support item assignment"), "project-bug", "add_column"),
        (
            raised(
                "TypeError: Provided `function` which is applied to all elements of table "
                "returns a variable of type <class 'int'>. Make sure provided `function` "
                "returns a variable of type `dict` (or a pyarrow table) to update the dataset "
                "or `None` if you are only interested in side effects."
            ),
            "argument-refused",
            "dictionary",
        ),
        (
            raised("ValueError: Stratifying by column is only supported for ClassLabel column, and column l is Value."),
            "argument-refused",
            "class_encode_column",
        ),
        (
            raised("ValueError: `file_name` must be present as dictionary key in metadata files"),
            "file-list-malformed",
            "file_name",
        ),
        (
            raised(
                "pyarrow.lib.ArrowTypeError: Expected bytes, got a 'float' object",
                "datasets/arrow_writer.py",
                "_arrow_array",
                "out = pa.array(cast_to_python_objects(data, only_1d_for_numpy=True, optimize_list_casting=False))",
            ),
            "file-list-malformed",
            "dropna",
        ),
        (
            raised(
                "ValueError: Predictions and/or references don't match the expected format.",
                "evaluate/module.py",
                "add_batch",
            ),
            "argument-refused",
            "argmax",
        ),
        (
            raised(
                "ValueError: Mismatch in the number of predictions (2) and references (3)",
                "evaluate/module.py",
                "add_batch",
            ),
            "argument-refused",
            "[text]",
        ),
        (raised("ValueError: Unrecognized processing class in e"), "model-file-missing", "save_pretrained"),
        (
            raised("OSError: o/checkpoint-5 does not appear to have a file named preprocessor_config.json"),
            "model-file-missing",
            "only the model",
        ),
        (
            raised(
                "TypeError: expected str, bytes or os.PathLike object, not NoneType",
                "transformers/models/wav2vec2/tokenization_wav2vec2.py",
                "__init__",
                'with open(vocab_file, encoding="utf-8") as vocab_handle:',
            ),
            "model-file-missing",
            "vocab.json",
        ),
        (
            raised(
                "ValueError: Unrecognized configuration class <class "
                "'transformers.models.whisper.configuration_whisper.WhisperConfig'> for this "
                "kind of AutoModel: AutoModelForCTC."
            ),
            "wrong-usage",
            "AutoModelForCTC",
        ),
        (
            raised("RuntimeError: You set `ignore_mismatched_sizes` to `False`, thus raising an error"),
            "checkpoint-mismatch",
            "ignore_mismatched_sizes=True",
        ),
        (raised("ValueError: Trainer: evaluation requires an eval_dataset."), "argument-refused", "eval_dataset"),
        (
            raised(
                "ValueError: --load_best_model_at_end requires the saving steps to be a round "
                "multiple of the evaluation steps, but found 500, which is not a round multiple"
                " of 300."
            ),
            "config-mismatch",
            "save_steps",
        ),
        (
            raised("AssertionError: EarlyStoppingCallback requires metric_for_best_model to be defined"),
            "config-mismatch",
            "metric_for_best_model",
        ),
        (raised("ValueError: At most one of fp16 and bf16 can be True, but not both"), "config-mismatch", "fp16=False"),
        (
            raised("ValueError: --tf32 requires Ampere or a newer GPU arch, cuda>=11 and torch>=1.7"),
            "config-mismatch",
            "tf32",
        ),
        (
            raised("ValueError: The train_dataset does not implement __len__, max_steps has to be specified"),
            "argument-refused",
            "max_steps",
        ),
        (
            raised(
                "ValueError: Can only automatically infer lengths for datasets whose items are "
                "dictionaries with an 'input_ids' key."
            ),
            "argument-refused",
            "group_by_length",
        ),
        (
            raised("AttributeError: 'TrainingArguments' object has no attribute 'generation_config'"),
            "wrong-usage",
            "Seq2SeqTrainingArguments",
        ),
        (
            raised("TypeError: Trainer.__init__() got an unexpected keyword argument 'tokenizer'"),
            "transformers-too-new",
            "processing_class",
        ),
        (
            raised("TypeError: TrainingArguments.__init__() got an unexpected keyword argument 'group_by_length'"),
            "transformers-too-new",
            "train_sampling_strategy",
        ),
        (
            raised("AttributeError: 'Wav2Vec2Processor' object has no attribute 'as_target_processor'"),
            "transformers-too-new",
            "processor.tokenizer",
        ),
        (
            raised("AttributeError: 'Wav2Vec2ForCTC' object has no attribute 'freeze_feature_extractor'"),
            "transformers-too-new",
            "freeze_feature_encoder",
        ),
        (
            raised("ValueError: The batch received was empty, your model won't be able to train on it"),
            "argument-refused",
            "remove_unused_columns",
        ),
        (
            raised(
                "ValueError: The model did not return a loss from the inputs, only the "
                "following keys: last_hidden_state,extract_features"
            ),
            "argument-refused",
            "Wav2Vec2ForCTC",
        ),
        (
            raised(
                "ValueError: You should supply an encoding or a list of encodings to this "
                "method that includes input_ids, but you provided ['input_features', 'labels']"
            ),
            "argument-refused",
            "data_collator",
        ),
        (
            raised(
                "ValueError: You should supply an instance of `transformers.BatchFeature` or "
                "list of `transformers.BatchFeature` to this method that includes input_values,"
                " but you provided ['labels']"
            ),
            "argument-refused",
            "input_features",
        ),
        (
            raised(
                "ValueError: Unable to convert output 'input_values' (type: list) to tensor: "
                "setting an array element with a sequence"
            ),
            "feature-shape-mismatch",
            "padding=True",
        ),
        (
            raised(
                "ValueError: type of a.wav unknown: <class 'str'>. Should be one of a python, "
                "numpy, or pytorch object.",
                "transformers/feature_extraction_sequence_utils.py",
                "pad",
            ),
            "argument-refused",
            "librosa.load",
        ),
        (
            raised(
                "ValueError: When setting ``padding=PaddingStrategy.MAX_LENGTH``, make sure that max_length is defined"
            ),
            "argument-refused",
            "max_length",
        ),
        (
            raised("ValueError: Whisper expects the mel input features to be of length 3000, but found 100"),
            "feature-shape-mismatch",
            "30 seconds",
        ),
        (
            raised(
                "IndexError: index 448 is out of bounds for dimension 0 with size 448",
                "transformers/models/whisper/modeling_whisper.py",
                "forward",
                "return self.weight[position_ids]",
            ),
            "input-too-long",
            "filter",
        ),
        (
            raised(
                "ValueError: The length of `decoder_input_ids`, including special start tokens,"
                " prompt tokens, and previous tokens, is 3,  and `max_new_tokens` is 448. Thus,"
                " the combined length of `decoder_input_ids` and `max_new_tokens` is: 451"
            ),
            "input-too-long",
            "440",
        ),
        (
            raised(
                "ValueError: You cannot specify both decoder_input_ids and decoder_inputs_embeds at the same time",
                "transformers/models/whisper/modeling_whisper.py",
                "forward",
            ),
            "wrong-usage",
            "generate",
        ),
        (
            raised("ValueError: Cannot specify `task` or `language` for an English-only model"),
            "argument-refused",
            ".en",
        ),
        (
            raised("ValueError: You are trying to return timestamps, but the generation config is not properly set"),
            "config-mismatch",
            "GenerationConfig",
        ),
        (
            raised(
                "ValueError: Unsupported language: kinyarwanda",
                "transformers/models/whisper/generation_whisper.py",
                "language_to_id",
            ),
            "argument-refused",
            "nearest",
        ),
        (
            raised(
                "ValueError: The following `model_kwargs` are not used by the model: "
                "['forced_decoder_ids'] (note: typos in the generate arguments will also show "
                "up in this list)"
            ),
            "transformers-too-new",
            "task='transcribe'",
        ),
        (
            raised(
                "KeyError: 'shape'", "transformers/feature_extraction_utils.py", "__getattr__", "return self.data[item]"
            ),
            "argument-refused",
            "**inputs",
        ),
        (raised("AttributeError: 'Wav2Vec2ForCTC' object has no attribute 'generate'"), "wrong-usage", "argmax"),
        (
            raised(
                "ValueError: When passing a dictionary to AutomaticSpeechRecognitionPipeline, "
                'the dict needs to contain a "raw" key containing the numpy array or torch '
                'tensor representing the audio and a "sampling_rate" key, containing the '
                "sampling_rate associated with that array"
            ),
            "argument-refused",
            "each call",
        ),
        (
            raised(
                "TypeError: We expect a numpy ndarray or torch tensor as input, got `<class 'tuple'>`",
                "transformers/pipelines/automatic_speech_recognition.py",
                "preprocess",
            ),
            "argument-refused",
            "filepath",
        ),
        (
            raised("ValueError: We expect a single channel audio input for AutomaticSpeechRecognitionPipeline"),
            "feature-shape-mismatch",
            "mean",
        ),
        (raised("Exception: Impossible to guess which tokenizer to use"), "argument-refused", "feature_extractor="),
        (
            raised("ValueError: CTC can either predict character level timestamps, or word level timestamps"),
            "argument-refused",
            "'word'",
        ),
        (
            raised("ValueError: The first dimension of speaker_embeddings must be either 1 or the same as batch size."),
            "argument-refused",
            "(1, 512)",
        ),
        (
            raised(
                "RuntimeError: The size of tensor a (700) must match the size of tensor b (450)"
                " at non-singleton dimension 1",
                "transformers/models/speecht5/modeling_speecht5.py",
                "forward",
                "emb = emb + self.alpha * self.pe[:, : emb.size(1)]",
            ),
            "input-too-long",
            "sentences",
        ),
        (
            raised("ValueError: Please specify `target_modules` or `target_parameters`in `peft_config`"),
            "config-mismatch",
            "q_proj",
        ),
        (
            raised(
                "AttributeError: `AcceleratorState` object has no attribute `distributed_type`."
                " This happens if `AcceleratorState._reset_state()` was called and an "
                "`Accelerator` or `PartialState` was not reinitialized."
            ),
            "wrong-usage",
            "Trainer again",
        ),
        (
            raised(
                "ValueError: AcceleratorState has already been initialized and cannot be "
                "changed, restart your runtime completely and pass `mixed_precision='bf16'` to "
                "`Accelerator()`."
            ),
            "wrong-usage",
            "Restart",
        ),
        (
            raised(
                "ValueError: You set `strategy=ddp` but strategies from the DDP family are not "
                "supported on the MPS accelerator"
            ),
            "config-mismatch",
            "devices=1",
        ),
        (
            raised("TypeError: `devices` selected with `CPUAccelerator` should be an int > 0."),
            "config-mismatch",
            "devices=1",
        ),
        (
            raised("MisconfigurationException: No `test_step()` method defined to run `Trainer.test`."),
            "project-bug",
            "indented",
        ),
        (
            raised(
                "MisconfigurationException: `train_dataloader` must be implemented to be used "
                "with the Lightning Trainer"
            ),
            "argument-refused",
            "train_loader",
        ),
        (
            raised(
                "MisconfigurationException: The lr scheduler dict must include a monitor when a"
                " `ReduceLROnPlateau` scheduler is used"
            ),
            "config-mismatch",
            "'monitor'",
        ),
        (
            raised(
                "TypeError: The classmethod `L.load_from_checkpoint` cannot be called on an "
                "instance. Please call it on the class type and make sure the return value is "
                "used."
            ),
            "lightning-mismatch",
            "TheClass",
        ),
        (
            raised("AttributeError: property 'hparams' of 'L' object has no setter"),
            "lightning-mismatch",
            "save_hyperparameters",
        ),
        (raised("KeyError: 'pytorch-lightning_version'"), "checkpoint-mismatch", "load_state_dict"),
        (
            raised(
                "TypeError: Need.__init__() missing 1 required positional argument: 'n'",
                "pytorch_lightning/core/saving.py",
                "_load_state",
                "obj = instantiator(cls, _cls_kwargs) if instantiator else cls(**_cls_kwargs)",
            ),
            "argument-refused",
            "name=value",
        ),
        (
            raised(
                "RuntimeError: Detected the following values in `target`: tensor([0, 1, 2]) but"
                " expected only the following values [0, 1].",
                "torchmetrics/functional/classification/stat_scores.py",
                "_binary_stat_scores_tensor_validation",
            ),
            "argument-refused",
            "multiclass",
        ),
        (
            raised(
                "ValueError: If `preds` have one dimension more than `target`, `preds.shape[1]`"
                " should be equal to number of classes.",
                "torchmetrics/functional/classification/stat_scores.py",
                "_multiclass_stat_scores_tensor_validation",
            ),
            "argument-refused",
            "num_classes",
        ),
        (
            raised(
                "RuntimeError: Boolean value of Tensor with more than one value is ambiguous",
                "torch/nn/_reduction.py",
                "legacy_get_string",
                "if size_average and reduce:",
            ),
            "project-bug",
            "brackets",
        ),
        (raised("RuntimeError: Expected target size [2, 4], got [2, 5]"), "feature-shape-mismatch", "transpose(1, 2)"),
        (
            raised(
                "RuntimeError: weight tensor should be defined either for all 4 classes or no "
                "classes but got weight tensor of shape: [3]"
            ),
            "feature-shape-mismatch",
            "minlength",
        ),
        (raised("RuntimeError: input_lengths must be of size batch_size"), "feature-shape-mismatch", "transpose(0, 1)"),
        (raised("RuntimeError: blank must be in label range"), "config-mismatch", "one for the blank"),
        (
            raised("RuntimeError: For unbatched 2-D input, hx should also be 2-D but got 3-D tensor"),
            "feature-shape-mismatch",
            "unsqueeze",
        ),
        (
            raised("ValueError: expected 4D input (got 3D input)", "torch/nn/modules/batchnorm.py", "_check_input_dim"),
            "feature-shape-mismatch",
            "BatchNorm1d",
        ),
        (raised("AssertionError: embed_dim must be divisible by num_heads"), "config-mismatch", "divides"),
        (
            raised("AssertionError: Expected key_padded_mask.shape[0] to be 5, but got 2"),
            "feature-shape-mismatch",
            "batch_first",
        ),
        (
            raised("TypeError: list is not a Module subclass", "torch/nn/modules/module.py", "add_module"),
            "project-bug",
            "*layers",
        ),
        (
            raised("TypeError: ReduceLROnPlateau.step() missing 1 required positional argument: 'metrics'"),
            "project-bug",
            "val_loss",
        ),
        (
            raised("AttributeError: '_IncompatibleKeys' object has no attribute 'eval'"),
            "project-bug",
            "line of its own",
        ),
        (raised("TypeError: 'DataLoader' object is not subscriptable"), "project-bug", "next(iter"),
        (raised("AttributeError: 'Subset' object has no attribute 'tensors'"), "project-bug", "subset.dataset.tensors"),
        (
            raised("ValueError: Sum of input lengths does not equal the length of the input dataset!"),
            "argument-refused",
            "len(dataset) - n",
        ),
        (
            raised(
                "AssertionError: Size mismatch between tensors",
                "torch/utils/data/dataset.py",
                "__init__",
                "assert all(",
            ),
            "feature-shape-mismatch",
            "same split",
        ),
        (
            raised(
                "ValueError: DataLoader with IterableDataset: expected unspecified shuffle option, but got shuffle=True"
            ),
            "argument-refused",
            "buffer_size",
        ),
        (
            raised(
                "TypeError: default_collate: batch must contain tensors, numpy arrays, numbers,"
                " dicts or lists; found <class 'pathlib.PosixPath'>"
            ),
            "argument-refused",
            "str(path)",
        ),
        (raised("TypeError: can't convert np.ndarray of type numpy.object_"), "tensor-refused", "LabelEncoder"),
        (
            raised(
                "ValueError: only one element tensors can be converted to Python scalars", code="torch.tensor(items)"
            ),
            "argument-refused",
            "torch.stack",
        ),
        (
            raised("RuntimeError: a Tensor with 2 elements cannot be converted to Scalar"),
            "argument-refused",
            ".tolist()",
        ),
        (
            raised(
                "TypeError: 'int' object is not callable",
                "torchaudio/functional/functional.py",
                "spectrogram",
                "shape = waveform.size()",
            ),
            "tensor-refused",
            "from_numpy",
        ),
        (
            raised("AttributeError: 'numpy.ndarray' object has no attribute 'is_floating_point'"),
            "tensor-refused",
            "from_numpy",
        ),
        (
            raised("TypeError: Expected floating point type for waveform tensor, but received torch.int16."),
            "tensor-refused",
            "32768",
        ),
        (
            raised(
                "RuntimeError: expected scalar type Double but found Float",
                "torchaudio/functional/functional.py",
                "_apply_sinc_resample_kernel",
                "resampled = torch.nn.functional.conv1d(waveform[:, None], kernel, stride=orig_freq)",
            ),
            "tensor-refused",
            ".float()",
        ),
        (raised("ValueError: Cannot select more MFCC coefficients than # mel bins"), "config-mismatch", "n_mels"),
        (
            raised(
                "IndexError: too many indices for tensor of dimension 1",
                "torchaudio/compliance/kaldi.py",
                "_get_waveform_and_window_properties",
                "waveform = waveform[channel, :]  # size (n)",
            ),
            "feature-shape-mismatch",
            "unsqueeze(0)",
        ),
        (
            raised(
                "RuntimeError: The size of tensor a (5) must match the size of tensor b (7) at "
                "non-singleton dimension 1",
                "torch/nn/utils/rnn.py",
                "pad_sequence",
                "return torch._C._nn.pad_sequence(",
            ),
            "feature-shape-mismatch",
            "time first",
        ),
        (
            raised(
                "TypeError: WhisperDecoder(\n  (layers): ModuleList()\n) "
                "got multiple values for keyword argument 'input_ids'"
            ),
            "config-mismatch",
            "task_type",
        ),
    ],
    ids=lambda value: "log" if "\n" in value else value,
)
def test_the_fix_names_the_edit(log, cause, edit):
    finding = DIAGNOSER.read(log).findings[0]
    assert finding.cause == cause
    assert edit in finding.fix


@pytest.mark.parametrize(
    ("log", "edit"),
    [
        (raised("RuntimeError: Boolean value of Tensor with more than one value is ambiguous"), "CrossEntropyLoss"),
        (
            raised(
                "RuntimeError: The size of tensor a (700) must match the size of tensor b (600) "
                "at non-singleton dimension 1"
            ),
            "sentences",
        ),
        (raised("RuntimeError: The size of tensor a (5) must match the size of tensor b (7)"), "time first"),
        (raised("IndexError: index 448 is out of bounds for dimension 0 with size 448"), "dataset.filter"),
        (raised("OSError: Can't load tokenizer for 'someone/model'."), "fine-tuned"),
        (raised("TypeError: expected str, bytes or os.PathLike object, not NoneType"), "vocab.json"),
        (raised("TypeError: Net.__init__() missing 1 required positional argument: 'n'"), "load_from_checkpoint"),
        (
            raised("TypeError: VoiceTrainer.__init__() got an unexpected keyword argument 'tokenizer'"),
            "processing_class",
        ),
        (raised("TypeError: 'int' object is not callable", code="count()"), "from_numpy"),
        (raised("KeyError: 'shape'"), "**inputs"),
        (raised("AttributeError: 'WhisperProcessor' object has no attribute 'as_target_processor'"), "below 5"),
        (raised("AttributeError: 'Subset' object has no attribute 'to'"), "subset.dataset"),
        (
            raised("AttributeError: 'Seq2SeqTrainingArguments' object has no attribute 'generation_config'"),
            "together with Seq2SeqTrainer",
        ),
        (raised("ValueError: Unsupported language: xx"), "nearest"),
    ],
    ids=lambda value: "log" if "\n" in value else value,
)
def test_a_look_alike_is_not_given_that_edit(log, edit):
    assert not any(edit in finding.fix for finding in DIAGNOSER.read(log).findings)
