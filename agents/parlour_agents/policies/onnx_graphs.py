"""What an ONNX graph may do. Its whole cost is worked out, node by node, before onnxruntime sees it."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from parlour_envs.errors import InputError

OBSERVATION, MASK, EVENTS, MEMORY = INPUTS = "observation", "action_mask", "events", "memory"
LOGITS, NEXT_MEMORY = "logits", "next_memory"
MOST_MEMORY = 65_536  # numbers for each seat
ROW_COUNTS = (64, 8, 1)  # a graph is only ever called with these, so its sizes need checking for no others
MOST_NODES = 10_000
MOST_AXES = 8
MOST_NUMBERS = 4_000_000  # in all the tensors made for one decision, besides four times the weights in each call
MOST_PRODUCTS = 500_000_000  # multiplications for one decision
OLDEST_OPSET = 13
_SMALL = 64  # a tensor of up to this many numbers may be a shape, so its value is followed

_TYPES = ("FLOAT", "FLOAT16", "DOUBLE", "BOOL", "INT8", "UINT8", "INT16", "INT32", "UINT32", "INT64")
_SHAPE_ARITHMETIC = """
Abs Add And Cast CastLike Ceil Concat Constant ConstantOfShape Div Equal Expand Floor Gather Greater GreaterOrEqual
Identity Less LessOrEqual Max Min Mod Mul Neg Not Or Range ReduceProd Reshape Slice Split Sqrt Squeeze Sub Transpose
Unsqueeze Where
""".split()  # noqa: SIM905
_OTHERS = """
ArgMax ArgMin AveragePool BatchNormalization Celu Clip Conv Cos CumSum Einsum Elu Erf Exp Flatten GRU GatherElements
GatherND Gelu Gemm GlobalAveragePool GlobalMaxPool HardSigmoid HardSwish InstanceNormalization IsInf IsNaN LSTM
LayerNormalization LeakyRelu Log LogSoftmax MatMul MaxPool Mean Mish OneHot PRelu Pad Pow RMSNormalization RNN
Reciprocal ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceSum ReduceSumSquare Relu Round
ScatterElements ScatterND Selu Shape Sigmoid Sign Sin Size Softmax Softplus Softsign Sum Swish Tanh Tile TopK Trilu
Xor
""".split()  # noqa: SIM905
OPERATORS = sorted(_SHAPE_ARITHMETIC + _OTHERS)

Shape = tuple[int, ...]


class Input(NamedTuple):
    dtype: Any
    shape: Shape  # of one row


class Graph(NamedTuple):
    session: Any
    row_counts: tuple[int, ...]
    inputs: dict[str, Input]


def _products(node: Any, inputs: list[Shape], output: Shape) -> int:
    """A bound on a node's steps of work. Most operators only read their inputs and write their outputs."""
    made, attributes = math.prod(output), {each.name: each for each in node.attribute}
    if node.op_type == "MatMul":
        return made * inputs[0][-1]
    if node.op_type == "Gemm":
        return made * inputs[0][0 if "transA" in attributes and attributes["transA"].i else 1]
    if node.op_type == "Conv":
        return made * math.prod(inputs[1][1:])
    if node.op_type in ("MaxPool", "AveragePool"):
        return made * math.prod(map(abs, attributes["kernel_shape"].ints))
    if node.op_type in ("LSTM", "GRU", "RNN"):
        return math.prod(inputs[0][:2]) * (math.prod(inputs[1]) + math.prod(inputs[2]) + 1000)
    if node.op_type == "Einsum":
        if len(inputs) > 2:
            raise InputError("An Einsum may have two inputs at most, or what it makes on the way has no known size.")
        terms, lengths = attributes["equation"].s.decode().replace(" ", "").split("->")[0].split(","), dict[Any, int]()
        for term, shape in zip(terms, inputs, strict=True):
            before, _, after = term.partition("...")
            for label, length in zip(
                [*before, *range(len(before + after) - len(shape), 0), *after], shape, strict=True
            ):
                lengths[label] = max(length, lengths.get(label, 1))
        return math.prod(lengths.values())
    return made * max(1, len(inputs)) + sum(map(math.prod, inputs))


def _tensor_type(given: Input, rows: int | str) -> Any:
    from onnx import helper

    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(np.dtype(given.dtype)), (rows, *given.shape))


class _Survey:
    """The type and shape of every tensor for some number of rows. What the file says of them is not believed."""

    def __init__(self, model: Any, opset: int, inputs: dict[str, Input], rows: int) -> None:
        import onnx

        self.onnx, self.opset, self.rows = onnx, opset, rows
        self.types, self.values = dict[str, Any](), dict[str, Any]()
        self.allowed = [getattr(onnx.TensorProto, name) for name in _TYPES]
        for name, each in inputs.items():
            self._note(name, _tensor_type(each, rows))
        for tensor in model.graph.initializer:
            if self._note(tensor.name, onnx.helper.make_tensor_type_proto(tensor.data_type, tensor.dims)) <= _SMALL:
                self.values[tensor.name] = tensor
        numbers, products = -4 * sum(math.prod(tensor.dims) for tensor in _tensors(model)), 0
        for node in model.graph.node:
            made = self._infer(node)
            numbers += sum(self._note(name, made.get(name), node) for name in node.output if name)
            shapes = [[self.shape(name) for name in names if name] for names in (node.input, node.output)]
            products += _products(node, shapes[0], shapes[1][0])
            for count, most, what in ((numbers, MOST_NUMBERS, "numbers"), (products, MOST_PRODUCTS, "multiplications")):
                if count > rows * most:
                    raise InputError(f"It makes more than the limit of {most:,} {what} for a decision.")
            self._follow(node)

    def shape(self, name: str) -> Shape:
        return tuple(axis.dim_value for axis in self.types[name].tensor_type.shape.dim)

    def _note(self, name: str, kind: Any, node: Any = None) -> int:
        tensor, maker = kind and kind.tensor_type, f" that {node.op_type} makes" if node else ""
        sized = tensor and tensor.HasField("shape")
        if not sized or not all(axis.HasField("dim_value") and axis.dim_value >= 0 for axis in tensor.shape.dim):
            raise InputError(f"The size of the tensor {name!r}{maker} must follow from the number of rows alone.")
        if name in self.types or tensor.elem_type not in self.allowed or len(tensor.shape.dim) > MOST_AXES:
            rule = f"be made once, have up to {MOST_AXES} axes, and hold one of {', '.join(_TYPES)}"
            raise InputError(f"The tensor {name!r}{maker} must {rule}.")
        self.types[name] = kind
        return math.prod(max(1, length) for length in self.shape(name))  # an empty tensor can still be looped over

    def _infer(self, node: Any) -> dict[str, Any]:
        names, schema = [name for name in node.input if name], self.onnx.defs.get_schema(node.op_type, self.opset)
        types, values = ({name: known[name] for name in names if name in known} for known in (self.types, self.values))
        imports = [self.onnx.helper.make_opsetid("", self.opset)]
        return self.onnx.shape_inference.infer_node_outputs(schema, node, types, values, opset_imports=imports)

    def _follow(self, node: Any) -> None:
        """Work out a small tensor that depends on shapes and constants alone, since later shapes may depend on it."""
        from onnx.reference import ReferenceEvaluator

        names, convert = [name for name in node.input if name], self.onnx.numpy_helper
        if node.op_type in ("Shape", "Size"):
            shape, ends = self.shape(names[0]), {each.name: each.i for each in node.attribute}
            found = shape[ends.get("start") : ends.get("end")] if node.op_type == "Shape" else math.prod(shape)
            self.values[node.output[0]] = convert.from_array(np.array(found, np.int64))
        elif node.op_type in _SHAPE_ARITHMETIC and self.values.keys() >= set(names) and self._is_small(node.output):
            given = {name: convert.to_array(self.values[name]) for name in names}
            with np.errstate(all="ignore"):
                results = ReferenceEvaluator(node, opsets={"": self.opset}).run(None, given)
            self.values |= zip(node.output, (convert.from_array(np.asarray(each)) for each in results), strict=True)

    def _is_small(self, names: list[str]) -> bool:
        return all(math.prod(self.shape(name)) <= _SMALL for name in names)


def _tensors(model: Any) -> Iterator[Any]:
    yield from model.graph.initializer
    yield from (each.t for node in model.graph.node for each in node.attribute if each.HasField("t"))


def _check_contents(model: Any) -> int:
    """Returns its opset."""
    graph, opsets = model.graph, [each.version for each in model.opset_import if each.domain in ("", "ai.onnx")]
    if len(graph.node) > MOST_NODES:
        raise InputError(f"It has {len(graph.node):,} nodes, and the limit is {MOST_NODES:,}.")
    if len(opsets) != 1 or opsets[0] < OLDEST_OPSET:
        raise InputError(f"It must use one standard opset, of {OLDEST_OPSET} or later.")
    if model.functions or graph.sparse_initializer:
        raise InputError("It may hold no functions or sparse tensors. onnx.inliner can inline functions.")
    for node in graph.node:
        nested = any(each.HasField("g") or each.graphs or each.HasField("sparse_tensor") for each in node.attribute)
        if node.domain or node.op_type not in OPERATORS or nested:
            name = f"{node.domain}.{node.op_type}".lstrip(".")[:60]
            raise InputError(
                f"It uses the operator {name!r}, which is not allowed. Choose from: {', '.join(OPERATORS)}."
            )
    if any(tensor.data_location or tensor.external_data for tensor in _tensors(model)):
        raise InputError("It keeps tensors in other files. Save them all in the one file.")
    return opsets[0]


def _input(name: str, tensor: Any, size: int, actions: int, columns: int) -> Input:
    import onnx

    first, *shape = [axis.dim_value for axis in tensor.shape.dim] or [-1]
    fits, kinds, wanted = {
        OBSERVATION: (shape == [size], ["float32"], size),
        MASK: (shape == [actions], ["float32"], actions),
        EVENTS: (shape[1:] == [columns], ["int64", "int32", "int16", "float32"], f"N, {columns}"),
        MEMORY: (len(shape) > 0 and math.prod(shape) <= MOST_MEMORY, ["float32"], f"up to {MOST_MEMORY:,}"),
    }[name]
    dtypes = {onnx.helper.np_dtype_to_tensor_dtype(np.dtype(kind)): kind for kind in kinds}
    if not fits or tensor.elem_type not in dtypes or first not in (0, 1) or min(shape) < 1:
        raise InputError(
            f"Its input {name!r} must be {' or '.join(kinds)}, of shape (rows, {wanted}) or (1, {wanted})."
        )
    return Input(dtypes[tensor.elem_type], tuple(shape))


def _check(model: Any, size: int, actions: int, columns: int) -> tuple[tuple[int, ...], dict[str, Input]]:
    import onnx

    opset, graph = _check_contents(model), model.graph
    stored, given = {tensor.name for tensor in graph.initializer}, [each.name for each in graph.output]
    taken = {each.name: each.type.tensor_type for each in graph.input if each.name not in stored}
    if (
        OBSERVATION not in taken
        or taken.keys() - INPUTS
        or LOGITS not in given
        or (MEMORY in taken) > (NEXT_MEMORY in given)
    ):
        raise InputError(
            f"It must take {OBSERVATION!r}, and give {LOGITS!r}. It may take {MASK!r} and {EVENTS!r}, and {MEMORY!r} "
            f"if it gives {NEXT_MEMORY!r}. It takes {list(taken)[:5]} and gives {given[:5]}."
        )
    inputs = {name: _input(name, tensor, size, actions, columns) for name, tensor in taken.items()}
    outputs = {LOGITS: (actions,)} | ({NEXT_MEMORY: inputs[MEMORY].shape} if MEMORY in inputs else {})
    # Through another row's memory, a hand could reach a later call that holds a rival's row of the same deal.
    counts = (1,) if MEMORY in inputs or any(each.shape.dim[0].dim_value for each in taken.values()) else ROW_COUNTS
    for rows in counts:
        survey = _Survey(model, opset, inputs, rows)
        for name, shape in outputs.items():
            if survey.shape(name) != (rows, *shape):
                raise InputError(f"Its {name!r} must have the shape {(rows, *shape)} here, not {survey.shape(name)}.")
    # onnxruntime would take the file's word for shapes, and could then make other tensors than were surveyed.
    del graph.value_info[:], graph.output[:], graph.input[:]
    rows_axis = "rows" if len(counts) > 1 else 1
    graph.input.extend(
        onnx.helper.make_value_info(name, _tensor_type(each, rows_axis)) for name, each in inputs.items()
    )
    for name in outputs:
        graph.output.add(name=name)
    return counts, inputs


def open_graph(content: bytes, size: int, actions: int, columns: int) -> Graph:
    """A checked graph, ready to run, or a `ValueError` that says why it is refused."""
    import onnx
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # so its play does not depend on the cores
    options.log_severity_level = 4
    options.add_session_config_entry("session.load_model_format", "ONNX")
    try:
        model = onnx.load_model_from_string(content)
        counts, inputs = _check(model, size, actions, columns)
        return Graph(
            onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"]), counts, inputs
        )
    except ValueError:
        raise
    except Exception as error:  # protobuf, onnx and onnxruntime each have errors of their own
        raise InputError(f"It is not a sound ONNX graph ({type(error).__name__}: {str(error)[:300]}).") from None
