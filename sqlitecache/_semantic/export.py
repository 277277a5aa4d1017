"""Turn a sentence-transformers model into an int8 ONNX file. Only the `converting` process imports this."""

import re
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from sentence_transformers import SentenceTransformer

from .onnx_model import MODEL_FILE, PROMPT_FILE, TOKENIZER_FILE, OnnxEmbedder

_SAMPLES = ["where is my order", "how long does a refund take to reach the card that i paid with last week"]
_MIN_COSINE_TO_ORIGINAL = 0.9
_IS_E5 = re.compile(r"\be5-(?:small|base|large)(?!.*instruct)").search


class _Unpadded(torch.nn.Module):
    """The whole model, pooling included, for texts of one length. Padding would change int8 results."""

    def __init__(self, model: SentenceTransformer) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        vectors: torch.Tensor = self.model({"input_ids": ids, "attention_mask": torch.ones_like(ids)})[
            "sentence_embedding"
        ]
        return vectors


def export(name: str, folder: Path) -> None:
    model = SentenceTransformer(name, device="cpu", model_kwargs={"attn_implementation": "eager"}).float()
    prompt = _query_prompt(name, model)
    (folder / PROMPT_FILE).write_text(prompt, "utf-8")
    original = model.encode(_SAMPLES, prompt=prompt, normalize_embeddings=True)
    ids = model.tokenizer(_SAMPLES[:1] * 2, return_tensors="pt")["input_ids"]
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        full, small = Path(scratch, "float.onnx"), Path(scratch, "int8.onnx")
        torch.onnx.export(
            _Unpadded(model).eval(),
            (ids,),
            full,
            input_names=["ids"],
            output_names=["vectors"],
            dynamic_axes={"ids": {0: "texts", 1: "tokens"}, "vectors": {0: "texts"}},
            dynamo=False,
            opset_version=17,
        )
        # Seven-bit weights cannot overflow on processors without VNNI.
        quantize_dynamic(full, small, weight_type=QuantType.QInt8, per_channel=True, reduce_range=True)
        _save_ready_to_run(small, folder / MODEL_FILE)
    tokenizer = model.tokenizer.backend_tokenizer
    tokenizer.no_padding()
    tokenizer.enable_truncation(model.max_seq_length)
    tokenizer.save(str(folder / TOKENIZER_FILE), pretty=False)

    exported = OnnxEmbedder(name, folder).embed(_SAMPLES)
    cosines = (exported * original).sum(axis=1) / np.linalg.norm(exported, axis=1)
    if not cosines.min() >= _MIN_COSINE_TO_ORIGINAL:
        raise RuntimeError(f"the int8 copy does not match the model (cosine {cosines.min():.2f})")


def _query_prompt(name: str, model: SentenceTransformer) -> str:
    """Return what the model expects before a question. The E5 models ask for theirs only in their model cards."""
    declared = model.prompts.get("query") or model.prompts.get(model.default_prompt_name or "")
    return declared or ("query: " if _IS_E5(Path(name).name) else "")


def _save_ready_to_run(model: Path, target: Path) -> None:
    """Optimise the graph once. Weights in a file of their own are mapped, so processes share them and load quickly."""
    options = onnxruntime.SessionOptions()
    # The level above this one ties the file to a kind of processor.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(target)
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "weights.bin")
    onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
