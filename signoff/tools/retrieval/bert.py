"""Turn a BERT model's safetensors into an int8 ONNX graph, so that it runs without torch."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper
from safetensors import safe_open

_FUSED = "com.microsoft"
_ROWS = 8192
"""How many word vectors are held as floats at a time: a multilingual model has 380 MB of them."""


def to_onnx(weights: Path, config: Path) -> bytes:
    """The graph reads one unpadded text. It gives a classifier's logits, or else a vector for each token."""
    settings = json.loads(config.read_bytes())
    with safe_open(weights, "np") as tensors:  # type: ignore[no-untyped-call, unused-ignore]
        graph = _Graph(tensors, settings["layer_norm_eps"])
        hidden = graph.embeddings()
        for layer in range(settings["num_hidden_layers"]):
            hidden = graph.layer(hidden, f"encoder.layer.{layer}", settings["num_attention_heads"])
        if "classifier.weight" in graph.names:
            first = graph.node("Gather", hidden, np.array(0), axis=1)
            hidden = graph.dense(graph.node("Tanh", graph.dense(first, "pooler.dense")), "classifier")
    inputs = [helper.make_tensor_value_info(name, TensorProto.INT64, [1, "n"]) for name in graph.INPUTS]
    output = helper.make_tensor_value_info(hidden, TensorProto.FLOAT, None)
    model = helper.make_model(
        helper.make_graph(graph.nodes, "bert", inputs, [output], graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)],
        ir_version=8,
    )
    return bytes(model.SerializeToString())


def _quantized(rows: NDArray[Any], top: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Each row as whole numbers up to `top`, and the factor that restores it."""
    scale = np.maximum(np.abs(rows).max(axis=1), 1e-9).astype(np.float32) / top
    return np.rint(rows / scale[:, None]).astype(np.int8), scale


class _Graph:
    INPUTS = ("input_ids", "token_type_ids")

    def __init__(self, tensors: Any, epsilon: float) -> None:
        self.tensors, self.epsilon = tensors, epsilon
        self.names = {name.removeprefix("bert."): name for name in tensors.keys()}  # noqa: SIM118
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def get(self, name: str) -> NDArray[np.float32]:
        return np.asarray(self.tensors.get_tensor(self.names[name]), np.float32)

    def node(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self.constants.append(numpy_helper.from_array(value, f"c{len(self.constants)}"))
            names.append(value if isinstance(value, str) else self.constants[-1].name)
        self.nodes.append(helper.make_node(operator, names, [output := f"n{len(self.nodes)}"], **attributes))
        return output

    def embeddings(self) -> str:
        ids, types = self.INPUTS
        table = self.tensors.get_slice(self.names["embeddings.word_embeddings.weight"])
        count = table.get_shape()[0]
        parts = [_quantized(table[row : min(count, row + _ROWS)], 127) for row in range(0, count, _ROWS)]
        codes, scales = (np.concatenate(part) for part in zip(*parts, strict=True))
        words = self.node("Cast", self.node("Gather", codes, ids), to=TensorProto.FLOAT)
        words = self.node("Mul", words, self.node("Gather", scales[:, None], ids))
        length = self.node("Shape", ids, start=1)
        places = self.node("Slice", self.get("embeddings.position_embeddings.weight"), np.array([0]), length)
        kinds = self.node("Gather", self.get("embeddings.token_type_embeddings.weight"), types)
        return self.normed(self.node("Add", words, places), kinds, "embeddings")

    def layer(self, hidden: str, name: str, heads: int) -> str:
        parts = [self.dense(hidden, f"{name}.attention.self.{part}") for part in ("query", "key", "value")]
        attended = self.node("MultiHeadAttention", *parts, domain=_FUSED, num_heads=heads)
        hidden = self.normed(self.dense(attended, f"{name}.attention.output.dense"), hidden, f"{name}.attention.output")
        wide = self.node("Gelu", self.dense(hidden, f"{name}.intermediate.dense"), domain=_FUSED)
        return self.normed(self.dense(wide, f"{name}.output.dense"), hidden, f"{name}.output")

    def dense(self, value: str, name: str) -> str:
        codes, scales = _quantized(self.get(f"{name}.weight"), 63)  # 8 bits overflow on x86 without VNNI
        return self.node("DynamicQuantizeMatMul", value, codes.T, scales, "", self.get(f"{name}.bias"), domain=_FUSED)

    def normed(self, value: str, skipped: str, name: str) -> str:
        weights = [self.get(f"{name}.LayerNorm.{part}") for part in ("weight", "bias")]
        return self.node("LayerNormalization", self.node("Add", value, skipped), *weights, epsilon=self.epsilon)
