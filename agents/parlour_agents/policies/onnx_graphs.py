"""Check that an ONNX graph is safe to run, open it and run it.

A graph may come from a stranger. Before onnxruntime sees the graph, we check its operators, and work out node by node
how much memory and arithmetic it needs.

This file is the program of the child process that `onnx_process.py` starts. It imports nothing from Parlour, so that
the child starts quickly.
"""

import math
import os
import pickle
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

# ONNX Runtime reports its use to Microsoft, unless this is set before onnxruntime is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# The names of a graph's inputs and outputs.
OBSERVATION = "observation"
MASK = "action_mask"
EVENTS = "events"
MEMORY = "memory"
INPUTS = (OBSERVATION, MASK, EVENTS, MEMORY)
LOGITS = "logits"
NEXT_MEMORY = "next_memory"

BATCH_SIZES = (64, 8, 1)  # A graph is only called with these numbers of rows, so only these need checking.
MOST_MEMORY = 65_536  # The numbers in one seat's memory.
MOST_NODES = 10_000
MOST_AXES = 8
MOST_NUMBERS = 4_000_000  # The numbers in all the tensors that are made for one decision.
MOST_PRODUCTS = 500_000_000  # The multiplications for one decision.
OLDEST_OPSET = 13
_LONGEST_REASON = 1000  # A library's message may quote text of any length from the file.
_FREE_COPIES = 4  # A call may also copy the weights this many times, for example to transpose or cast them.
_LARGEST_SHAPE = 64  # A tensor of up to this many numbers may be used as a shape, so we compute its value.

_TYPES = ("FLOAT", "FLOAT16", "DOUBLE", "BOOL", "INT8", "UINT8", "INT16", "INT32", "UINT32", "INT64")
_SHAPE_OPERATORS = """
Abs Add And Cast CastLike Ceil Concat Constant ConstantOfShape Div Equal Expand Floor Gather Greater GreaterOrEqual
Identity Less LessOrEqual Max Min Mod Mul Neg Not Or Range ReduceProd Reshape Slice Split Sqrt Squeeze Sub Transpose
Unsqueeze Where
""".split()  # noqa: SIM905
_OTHER_OPERATORS = """
ArgMax ArgMin AveragePool BatchNormalization Celu Clip Conv Cos CumSum Einsum Elu Erf Exp Flatten GRU GatherElements
GatherND Gelu Gemm GlobalAveragePool GlobalMaxPool HardSigmoid HardSwish InstanceNormalization IsInf IsNaN LSTM
LayerNormalization LeakyRelu Log LogSoftmax MatMul MaxPool Mean Mish OneHot PRelu Pad Pow RMSNormalization RNN
Reciprocal ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceSum ReduceSumSquare Relu Round
ScatterElements ScatterND Selu Shape Sigmoid Sign Sin Size Softmax Softplus Softsign Sum Swish Tanh Tile TopK Trilu
Xor
""".split()  # noqa: SIM905
OPERATORS = sorted(_SHAPE_OPERATORS + _OTHER_OPERATORS)

Shape = tuple[int, ...]


class Refusal(Exception):
    """The graph cannot be used. The parent process raises this message as an `InputError`."""


class Input(NamedTuple):
    dtype: Any
    shape: Shape  # The shape of one row.


class OpenGraph(NamedTuple):
    """A graph that has passed the checks, and is ready to run."""

    session: Any  # An `onnxruntime.InferenceSession`.
    batch_sizes: tuple[int, ...]  # The numbers of rows that a call may have, largest first.
    inputs: dict[str, Input]
    outputs: dict[str, Shape]  # The shape of one row of each output.

    def run(self, inputs: dict[str, Any], call_sizes: list[int]) -> list[Any]:
        """Return the outputs for all the rows. Each call of the graph takes the next of `call_sizes` rows."""
        outputs = [np.empty((sum(call_sizes), *shape), np.float32) for shape in self.outputs.values()]
        first = 0
        for size in call_sizes:
            rows = slice(first, first + size)
            results = self.session.run(None, {name: array[rows] for name, array in inputs.items()})
            for output, result in zip(outputs, results, strict=True):
                output[rows] = result
            first += size
        return outputs


def serve() -> None:
    """Answer each pickled request on the standard input with a pickled pair: why it failed, if it did, and a result."""
    requests = os.fdopen(0, "rb")
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not get among the replies.
    graphs: dict[Any, OpenGraph] = {}
    reply: tuple[str | None, Any]
    while requests.peek(1):
        request = pickle.load(requests)
        try:
            reply = (None, _answer(graphs, *request))
        except Refusal as refusal:
            reply = (str(refusal), None)
        except Exception as error:  # The errors of onnxruntime have no narrower base class.
            reply = (f"onnxruntime failed on the graph ({_reason(error)}).", None)
        pickle.dump(reply, replies, protocol=5)
        replies.flush()


def _answer(graphs: dict[Any, OpenGraph], command: str, key: Any, *arguments: Any) -> Any:
    """Open a graph and keep it under `key`, or describe or run a graph that is open."""
    if command == "run":
        return graphs[key].run(*arguments)
    if command == "describe":
        return graphs[key].batch_sizes, {name: tuple(fields) for name, fields in graphs[key].inputs.items()}
    content, sizes, keys_to_keep = arguments
    for unwanted in graphs.keys() - set(keys_to_keep):
        del graphs[unwanted]
    graphs[key] = open_graph(content, *sizes)
    return None


def _reason(error: Exception) -> str:
    """Describe a library's error. onnxruntime puts the cause last, so a long message loses its start."""
    text = str(error).strip()
    if len(text) > _LONGEST_REASON:
        text = "..." + text[-_LONGEST_REASON:]
    return f"{type(error).__name__}: {text}"


def open_graph(content: bytes, observation_size: int, num_actions: int, event_columns: int) -> OpenGraph:
    """Check and open the graph in `content`, or raise a `Refusal` that says why the graph is refused."""
    import onnx
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # With one thread, the agent's play does not depend on the number of cores.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    options.add_session_config_entry("session.load_model_format", "ONNX")
    try:
        model = onnx.load_model_from_string(content)
        opset = _check_contents(model)
        _check_versions(model.ir_version, opset, options)
        declared = _declared_inputs(model.graph)
        inputs = {
            name: _check_input(name, tensor_type, observation_size, num_actions, event_columns)
            for name, tensor_type in declared.items()
        }
        outputs: dict[str, Shape] = {LOGITS: (num_actions,)}
        if MEMORY in inputs:
            outputs[NEXT_MEMORY] = inputs[MEMORY].shape
        has_fixed_batch = any(tensor_type.shape.dim[0].dim_value for tensor_type in declared.values())
        # A graph could hide one row's hand in another row's memory, and so carry it to a rival's later call.
        batch_sizes = (1,) if MEMORY in inputs or has_fixed_batch else BATCH_SIZES
        for rows in batch_sizes:
            _check_outputs(_ShapeTracer(model, opset, inputs, rows), outputs, rows)
        _replace_declarations(model.graph, inputs, outputs, batch_sizes)
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    except Refusal:
        raise
    except Exception as error:  # protobuf, onnx and onnxruntime each raise their own errors for a damaged file.
        raise Refusal(f"The file is not a sound ONNX graph ({_reason(error)}).") from None
    return OpenGraph(session, batch_sizes, inputs, outputs)


def _check_versions(ir_version: int, opset: int, options: Any) -> None:
    """Refuse versions of ONNX that onnxruntime does not know. It can tell us only by failing to open a graph."""
    import onnxruntime
    from onnx import TensorProto, helper

    given, returned = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in "xy")
    trivial = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "trivial", [given], [returned])
    model = helper.make_model(trivial, ir_version=ir_version, opset_imports=[helper.make_opsetid("", opset)])
    try:
        onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    except Exception:  # The errors of onnxruntime have no narrower base class.
        raise Refusal(
            f"The graph has opset {opset} and IR version {ir_version}, which onnxruntime {onnxruntime.__version__} "
            "cannot run. Save it with older versions, as in "
            'onnx.helper.make_model(graph, ir_version=9, opset_imports=[onnx.helper.make_opsetid("", 18)]).'
        ) from None


def _check_contents(model: Any) -> int:
    """Refuse any operator or feature of ONNX that is not allowed, and return the graph's opset."""
    graph = model.graph
    if len(graph.node) > MOST_NODES:
        raise Refusal(f"The graph has {len(graph.node):,} nodes, and the limit is {MOST_NODES:,}.")
    opsets = [opset.version for opset in model.opset_import if opset.domain in ("", "ai.onnx")]
    if len(opsets) != 1 or opsets[0] < OLDEST_OPSET:
        raise Refusal(f"The graph must use one standard opset, of version {OLDEST_OPSET} or later.")
    if model.functions or graph.sparse_initializer:
        raise Refusal("The graph may hold no functions or sparse tensors. onnx.inliner can inline functions.")
    for node in graph.node:
        if node.domain or node.op_type not in OPERATORS or any(map(_is_subgraph_or_sparse, node.attribute)):
            name = f"{node.domain}.{node.op_type}".lstrip(".")[:60]
            raise Refusal(
                f"The graph uses the operator {name!r}, which is not allowed. Choose from: {', '.join(OPERATORS)}."
            )
    if any(tensor.data_location or tensor.external_data for tensor in _stored_tensors(model)):
        raise Refusal("The graph keeps tensors in other files. Save them all in the one file.")
    return opsets[0]


def _is_subgraph_or_sparse(attribute: Any) -> bool:
    return bool(attribute.HasField("g") or attribute.graphs or attribute.HasField("sparse_tensor"))


def _stored_tensors(model: Any) -> Iterator[Any]:
    """Yield the graph's weights and constants."""
    yield from model.graph.initializer
    for node in model.graph.node:
        yield from (attribute.t for attribute in node.attribute if attribute.HasField("t"))


def _declared_inputs(graph: Any) -> dict[str, Any]:
    """Check the names of the graph's inputs and outputs, and return the declared type of each input."""
    weights = {tensor.name for tensor in graph.initializer}
    inputs = {value.name: value.type.tensor_type for value in graph.input if value.name not in weights}
    outputs = [value.name for value in graph.output]
    inputs_fit = OBSERVATION in inputs and set(inputs) <= set(INPUTS)
    outputs_fit = LOGITS in outputs and (MEMORY not in inputs or NEXT_MEMORY in outputs)
    if not (inputs_fit and outputs_fit):
        raise Refusal(
            f"The graph must take {OBSERVATION!r}, and give {LOGITS!r}. It may also take {MASK!r} and {EVENTS!r}, and "
            f"it may take {MEMORY!r} if it gives {NEXT_MEMORY!r}. This graph takes {list(inputs)[:5]} and gives "
            f"{outputs[:5]}."
        )
    return inputs


def _check_input(name: str, tensor_type: Any, observation_size: int, num_actions: int, event_columns: int) -> Input:
    from onnx import helper

    # An axis of variable length is declared as 0. A scalar has no first axis, so -1 stands in and is refused.
    rows, *shape = [axis.dim_value for axis in tensor_type.shape.dim] or [-1]
    dtypes = ["float32"]
    if name == EVENTS:
        dtypes = ["int64", "int32", "int16", "float32"]
        fits = shape[1:] == [event_columns]
        expected = f"N, {event_columns}"
    elif name == MEMORY:
        fits = len(shape) > 0 and math.prod(shape) <= MOST_MEMORY
        expected = f"up to {MOST_MEMORY:,}"
    else:
        size = observation_size if name == OBSERVATION else num_actions
        fits = shape == [size]
        expected = str(size)
    dtype_of = {helper.np_dtype_to_tensor_dtype(np.dtype(dtype)): dtype for dtype in dtypes}
    if not fits or tensor_type.elem_type not in dtype_of or rows not in (0, 1) or min(shape) < 1:
        raise Refusal(
            f"The graph's input {name!r} must be {' or '.join(dtypes)}, of shape (rows, {expected}) or (1, {expected})."
        )
    return Input(dtype_of[tensor_type.elem_type], tuple(shape))


def _check_outputs(tracer: "_ShapeTracer", outputs: dict[str, Shape], rows: int) -> None:
    for name, row_shape in outputs.items():
        expected = (rows, *row_shape)
        if tracer.shape(name) != expected:
            raise Refusal(f"The graph's output {name!r} must have the shape {expected}, not {tracer.shape(name)}.")


def _replace_declarations(
    graph: Any, inputs: dict[str, Input], outputs: dict[str, Shape], batch_sizes: tuple[int, ...]
) -> None:
    """Remove the shapes that the file declares. onnxruntime would trust them, and could make unchecked tensors."""
    from onnx import helper

    del graph.value_info[:], graph.output[:], graph.input[:]
    rows = "rows" if len(batch_sizes) > 1 else 1
    for name, graph_input in inputs.items():
        graph.input.append(helper.make_value_info(name, _input_type(graph_input, rows)))
    for name in outputs:
        graph.output.add(name=name)


def _input_type(graph_input: Input, rows: int | str) -> Any:
    from onnx import helper

    element_type = helper.np_dtype_to_tensor_dtype(np.dtype(graph_input.dtype))
    return helper.make_tensor_type_proto(element_type, (rows, *graph_input.shape))


class _ShapeTracer:
    """Works out the type and shape of every tensor in a call with `rows` rows, and refuses a graph that costs too much.

    The shapes that the file declares for its tensors are ignored, because they could be false.
    """

    def __init__(self, model: Any, opset: int, inputs: dict[str, Input], rows: int) -> None:
        import onnx

        self.onnx = onnx
        self.opset = opset
        self.allowed_types = [getattr(onnx.TensorProto, name) for name in _TYPES]
        self.types: dict[str, Any] = {}
        self.values: dict[str, Any] = {}  # The small tensors that depend only on shapes and constants.
        for name, graph_input in inputs.items():
            self._add_tensor(name, _input_type(graph_input, rows))
        for tensor in model.graph.initializer:
            size = self._add_tensor(tensor.name, onnx.helper.make_tensor_type_proto(tensor.data_type, tensor.dims))
            if size <= _LARGEST_SHAPE:
                self.values[tensor.name] = tensor
        self._trace_nodes(model, rows)

    def shape(self, name: str) -> Shape:
        return tuple(axis.dim_value for axis in self.types[name].tensor_type.shape.dim)

    def _trace_nodes(self, model: Any, rows: int) -> None:
        num_weights = sum(math.prod(tensor.dims) for tensor in _stored_tensors(model))
        numbers = products = 0
        for node in model.graph.node:
            input_names = [name for name in node.input if name]  # An optional tensor that is left out has no name.
            output_names = [name for name in node.output if name]
            output_types = self._infer_types(node, input_names)
            for name in output_names:
                numbers += self._add_tensor(name, output_types.get(name), node)
            products += _count_products(node, [self.shape(name) for name in input_names], self.shape(output_names[0]))
            if numbers > rows * MOST_NUMBERS + _FREE_COPIES * num_weights:
                raise Refusal(f"The graph makes more than the limit of {MOST_NUMBERS:,} numbers for a decision.")
            if products > rows * MOST_PRODUCTS:
                raise Refusal(
                    f"The graph makes more than the limit of {MOST_PRODUCTS:,} multiplications for a decision."
                )
            self._compute_if_shape(node, input_names)

    def _add_tensor(self, name: str, value_type: Any, node: Any = None) -> int:
        """Check and record the type of a tensor, and return how many numbers it counts as."""
        described = f"{name!r} that {node.op_type} makes" if node else repr(name)
        if not _has_known_shape(value_type):
            raise Refusal(f"The size of the tensor {described} must follow from the number of rows alone.")
        tensor = value_type.tensor_type
        if name in self.types or tensor.elem_type not in self.allowed_types or len(tensor.shape.dim) > MOST_AXES:
            raise Refusal(
                f"The tensor {described} must be made once, have up to {MOST_AXES} axes, and hold one of "
                f"{', '.join(_TYPES)}."
            )
        self.types[name] = value_type
        # An axis of length 0 counts as 1, because an operator can still loop over the other axes of an empty tensor.
        return math.prod(max(1, length) for length in self.shape(name))

    def _infer_types(self, node: Any, input_names: list[str]) -> dict[str, Any]:
        schema = self.onnx.defs.get_schema(node.op_type, self.opset)
        types = {name: self.types[name] for name in input_names if name in self.types}
        values = {name: self.values[name] for name in input_names if name in self.values}
        imports = [self.onnx.helper.make_opsetid("", self.opset)]
        return self.onnx.shape_inference.infer_node_outputs(schema, node, types, values, opset_imports=imports)

    def _compute_if_shape(self, node: Any, input_names: list[str]) -> None:
        """Compute a small output that depends only on shapes and constants, because later shapes may depend on it."""
        from onnx import numpy_helper

        results: Any
        if node.op_type == "Shape":
            bounds = {attribute.name: attribute.i for attribute in node.attribute}
            results = [np.array(self.shape(input_names[0])[bounds.get("start") : bounds.get("end")], np.int64)]
        elif node.op_type == "Size":
            results = [np.array(math.prod(self.shape(input_names[0])), np.int64)]
        elif self._is_shape_arithmetic(node, input_names):
            from onnx.reference import ReferenceEvaluator  # This import is slow, and many graphs do not need it.

            arguments = {name: numpy_helper.to_array(self.values[name]) for name in input_names}
            with np.errstate(all="ignore"):
                results = ReferenceEvaluator(node, opsets={"": self.opset}).run(None, arguments)
        else:
            return
        for name, result in zip(node.output, results, strict=True):
            self.values[name] = numpy_helper.from_array(np.asarray(result))

    def _is_shape_arithmetic(self, node: Any, input_names: list[str]) -> bool:
        return (
            node.op_type in _SHAPE_OPERATORS
            and all(name in self.values for name in input_names)
            and all(math.prod(self.shape(name)) <= _LARGEST_SHAPE for name in node.output)
        )


def _has_known_shape(value_type: Any) -> bool:
    if value_type is None or not value_type.tensor_type.HasField("shape"):
        return False
    return all(axis.HasField("dim_value") and axis.dim_value >= 0 for axis in value_type.tensor_type.shape.dim)


def _count_products(node: Any, inputs: list[Shape], output: Shape) -> int:
    """Return an upper bound on the arithmetic that a node does, from the shapes of its inputs and first output."""
    output_size = math.prod(output)
    attributes = {attribute.name: attribute for attribute in node.attribute}
    if node.op_type == "MatMul":
        return output_size * inputs[0][-1]
    if node.op_type == "Gemm":
        is_transposed = "transA" in attributes and attributes["transA"].i
        return output_size * inputs[0][0 if is_transposed else 1]
    if node.op_type == "Conv":
        return output_size * math.prod(inputs[1][1:])
    if node.op_type in ("MaxPool", "AveragePool"):
        return output_size * math.prod(map(abs, attributes["kernel_shape"].ints))
    if node.op_type in ("LSTM", "GRU", "RNN"):
        steps = math.prod(inputs[0][:2])
        return steps * (math.prod(inputs[1]) + math.prod(inputs[2]) + 1000)  # Each step has a fixed cost too.
    if node.op_type == "Einsum":
        return _count_einsum_products(attributes["equation"].s.decode(), inputs)
    # The other operators only read their inputs and write their outputs.
    return output_size * max(1, len(inputs)) + sum(map(math.prod, inputs))


def _count_einsum_products(equation: str, inputs: list[Shape]) -> int:
    """An Einsum does one multiplication for every combination of the indices in its equation."""
    if len(inputs) > 2:
        raise Refusal("An Einsum may have two inputs at most, or its intermediate tensors have no known size.")
    operands = equation.replace(" ", "").split("->")[0].split(",")
    lengths: dict[str | int, int] = {}
    for operand, shape in zip(operands, inputs, strict=True):
        before, _, after = operand.partition("...")
        # The axes that "..." stands for are labelled -1, -2 and so on from the right, which is how they broadcast.
        unnamed = range(len(before + after) - len(shape), 0)
        labels: list[str | int] = [*before, *unnamed, *after]
        for label, length in zip(labels, shape, strict=True):
            lengths[label] = max(length, lengths.get(label, 1))
    return math.prod(lengths.values())


if __name__ == "__main__":
    serve()
