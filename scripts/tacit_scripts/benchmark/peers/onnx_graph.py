"""Builds an ONNX graph, and writes its weights straight to a file beside it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import onnx
import torch
from onnx import helper

# The domain of ONNX Runtime's fused operators.
FUSED = "com.microsoft"
OPSETS = {"": 21, FUSED: 1}
IR_VERSION = 10
# Weights that start on a page can be mapped into memory.
ALIGNMENT = 1 << 16


class Graph:
    def __init__(self, weights_file: BinaryIO) -> None:
        self.weights_file = weights_file
        self.nodes: list[onnx.NodeProto] = []
        self.tensors: list[onnx.TensorProto] = []

    def weight(self, values: torch.Tensor) -> str:
        array = values.contiguous().numpy()
        offset = self.weights_file.seek(-self.weights_file.tell() % ALIGNMENT, os.SEEK_CUR)
        self.weights_file.write(array.tobytes())
        tensor = onnx.TensorProto(
            name=f"weight{len(self.tensors)}",
            dims=array.shape,
            data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
            data_location=onnx.TensorProto.EXTERNAL,
        )
        file = Path(self.weights_file.name).name
        for key, value in {"location": file, "offset": offset, "length": array.nbytes}.items():
            tensor.external_data.add(key=key, value=str(value))
        self.tensors.append(tensor)
        return str(tensor.name)

    def indices(self, *values: int) -> str:
        name = f"indices{len(self.tensors)}"
        self.tensors.append(helper.make_tensor(name, onnx.TensorProto.INT64, [len(values)], values))
        return name

    def node(
        self, operator: str, inputs: Sequence[str], outputs: int = 1, **attributes: Any
    ) -> list[str]:
        """Gives the names of its outputs. An empty name leaves out an optional input."""
        names = [f"{operator}{len(self.nodes)}_{index}" for index in range(outputs)]
        self.nodes.append(helper.make_node(operator, inputs, names, **attributes))
        return names

    def serialised(self, inputs: Sequence[onnx.ValueInfoProto], output: str) -> bytes:
        outputs = [helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None)]
        model = helper.make_model(
            helper.make_graph(self.nodes, "decoder", inputs, outputs, self.tensors),
            opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
            ir_version=IR_VERSION,
        )
        return bytes(model.SerializeToString())
