"""Random valid nodes: attributes, shapes and opsets that ONNX's own tests leave out."""

import math
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

NEWEST_OPSET = 23
GENERATORS = {}


class Constant(NamedTuple):
    """An operand that the file holds, because it decides a shape."""

    value: np.ndarray


def sizes(values):
    return Constant(np.array(values, np.int64))


class Draw:
    def __init__(self, op, seed):
        self.op, self.rng = op, np.random.default_rng([seed, *op.encode()])
        changes = {onnx.defs.get_schema(op, v).since_version for v in self._opsets()}
        self.opset = max(self.pick(*sorted(changes)), 11)
        self.schema = onnx.defs.get_schema(op, self.opset)

    def _opsets(self):
        return (v for v in range(11, NEWEST_OPSET + 1) if onnx.defs.has(self.op, v, ""))

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def maybe(self, value):
        return self.pick(value, None)

    def int(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def ints(self, low, high, count):
        return [self.int(low, high) for _ in range(count)]

    def flag(self):
        return self.int(0, 1)

    def shape(self, least_rank=1, most_rank=3):
        return self.ints(1, 5, self.int(least_rank, most_rank))

    def axis(self, rank):
        return self.int(-rank, rank - 1)

    def axes(self, rank):
        chosen = self.rng.permutation(rank)[: self.int(1, rank)]
        return [int(axis) - rank * self.flag() for axis in chosen]

    def floats(self, *shape):
        return np.asarray(self.rng.normal(size=shape), np.float32)

    def positive(self, *shape):
        return np.asarray(self.rng.uniform(0.5, 2, shape), np.float32)

    def integers(self, shape, low, high, dtype=np.int64):
        return np.asarray(self.rng.integers(low, high + 1, shape), dtype)

    def bytes(self, dtype, *shape):
        return self.integers(shape, np.iinfo(dtype).min, np.iinfo(dtype).max, dtype)

    def data(self, *shape):
        """Floats, or integers that need 64 bits."""
        return self.pick(self.floats(*shape), self.integers(shape, -(2**40), 2**40))

    def window(self, rank):
        auto_pad = self.pick("NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
        kernel, is_same = self.ints(1, 3, rank), auto_pad.startswith("SAME")
        pads = [self.int(0, k - 1) for k in kernel * 2]
        return {
            "auto_pad": auto_pad,
            "kernel_shape": kernel,
            "strides": [self.int(1, k if is_same else 3) for k in kernel],
            "dilations": None if is_same else self.maybe(self.ints(1, 2, rank)),
            "pads": pads if auto_pad == "NOTSET" else None,
        }


def generate(op, seed):
    """A model of one node, and its inputs. Attributes that the opset lacks are left out."""
    draw = Draw(op, seed)
    operands, attributes = GENERATORS[op](draw)
    outputs = [f"y{i}" for i in range(attributes.pop("outputs", 1))]
    attributes = {k: x for k, x in attributes.items() if k in draw.schema.attributes}
    named = {f"x{i}": x for i, x in enumerate(operands[: draw.schema.max_input])}
    inputs = {k: x for k, x in named.items() if isinstance(x, np.ndarray)}
    names = ["" if x is None else k for k, x in named.items()]
    while names and not names[-1]:
        names.pop()
    graph = helper.make_graph(
        [helper.make_node(op, names, outputs, **attributes)],
        op,
        [
            helper.make_tensor_value_info(k, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for k, x in inputs.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(x.value, k) for k, x in named.items() if isinstance(x, Constant)],
    )
    opsets = [helper.make_opsetid("", draw.opset)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), list(inputs.values())


def generates(*ops):
    return lambda function: GENERATORS.update(dict.fromkeys(ops, function))


@generates("Softmax", "LogSoftmax", "Hardmax", "Flatten")
def _(d):
    x = d.floats(*d.shape(2, 4))
    return [x], {"axis": d.maybe(d.axis(x.ndim))}


@generates("ReduceSum", "ReduceMean", "ReduceMax", "ReduceProd", "ReduceL2", "ReduceLogSumExp")
def _(d):
    x = d.floats(*d.shape())
    if d.op in ("ReduceSum", "ReduceMean", "ReduceMax") and d.flag():
        x = d.integers(x.shape, -(2**40), 2**40)
    axes = d.maybe(d.axes(x.ndim))
    attributes = {"axes": axes, "keepdims": d.flag(), "noop_with_empty_axes": d.flag()}
    return [x, axes and sizes(axes)], attributes


@generates("ArgMax", "ArgMin")
def _(d):
    x = d.integers(d.shape(), 0, 2, np.float32)
    return [x], {"axis": d.axis(x.ndim), "keepdims": d.flag(), "select_last_index": d.flag()}


@generates("TopK")
def _(d):
    x = d.integers(d.shape(), -2, 2, d.pick(np.float32, np.int64))
    axis = d.axis(x.ndim)
    return [x, sizes([d.int(1, x.shape[axis])])], {"axis": axis, "largest": d.flag(), "outputs": 2}


@generates("CumSum")
def _(d):
    x = d.data(*d.shape())
    return [x, sizes(d.axis(x.ndim))], {"exclusive": d.flag(), "reverse": d.flag()}


@generates("Div", "Mod", "Mul", "Max", "Less")
def _(d):
    shape = d.shape()
    x = d.data(*shape)
    y = d.integers(shape[d.int(0, len(shape)) :], 1, 9, x.dtype) * d.pick(1, -1)
    return [x, np.asarray(y)], {"fmod": 1 if x.dtype.kind == "f" else d.flag()}


@generates("Pow")
def _(d):
    kinds = (np.float32, np.int64) if d.opset > 11 else (np.float32,)
    x, y = d.integers([4], -5, 5, d.pick(*kinds)), d.integers([d.pick(1, 4)], 0, 3, d.pick(*kinds))
    return [x, d.pick(y, Constant(y))], {}


@generates("Clip")
def _(d):
    return [d.floats(*d.shape(0)), d.maybe(d.floats()), d.maybe(d.floats())], {}


@generates("Cast")
def _(d):
    types = ("float32", "float16", "float64", "int64", "int32", "uint8", "int8", "bool")
    x = (d.positive(6) * d.integers([6], 0, 60)).astype(d.pick(*types))
    return [x], {"to": helper.np_dtype_to_tensor_dtype(np.dtype(d.pick(*types)))}


@generates("Elu", "Selu", "Celu", "LeakyRelu", "HardSigmoid", "ThresholdedRelu", "Shrink")
def _(d):
    names = ("alpha", "beta", "gamma", "bias", "lambd")
    return [d.floats(9) * 3], {name: d.maybe(float(d.positive())) for name in names}


@generates("Slice")
def _(d):
    x = d.data(*d.shape())
    axes = d.axes(x.ndim)
    starts, ends = ([d.pick(d.int(-7, 7), d.int(-7, 7), -(2**63)) for _ in axes] for _ in "se")
    steps = [d.pick(-3, -1, 1, 2) for _ in axes]
    return [x, sizes(starts), sizes(ends), sizes(axes), d.maybe(sizes(steps))], {}


@generates("Pad")
def _(d):
    x = d.data(*d.ints(4, 6, d.int(1, 3)))
    mode = d.pick("constant", "reflect", "edge", *["wrap"] * (d.opset >= 19))
    axes = d.maybe(d.axes(x.ndim)) if d.opset >= 18 else None
    pads = d.ints(-1, 2, 2 * len(axes or x.shape))
    return [x, sizes(pads), d.maybe(np.array(3, x.dtype)), axes and sizes(axes)], {"mode": mode}


@generates("Squeeze", "Unsqueeze")
def _(d):
    shape = d.shape(1, 4)
    axes = d.axes(len(shape))
    x = d.data(*(1 if {i, i - len(shape)} & {*axes} else n for i, n in enumerate(shape)))
    if d.op == "Unsqueeze":
        return [x.squeeze(tuple(axes)), sizes(axes)], {"axes": axes}
    return d.pick(([x, sizes(axes)], {"axes": axes}), ([x], {}))


@generates("Split")
def _(d):
    parts = d.ints(0, 3, d.int(1, 3))
    x = d.data(2, sum(parts))
    if d.flag():
        return [x, sizes(parts)], {"axis": d.pick(1, -1), "split": parts, "outputs": len(parts)}
    return [d.data(d.pick(6, 5) if d.opset >= 18 else 6)], {"num_outputs": 3, "outputs": 3}


@generates("Reshape")
def _(d):
    x = d.data(d.int(1, 3), *d.ints(0, 3, 2))
    return [x, sizes(d.pick([0, -1], [0, 0, x.shape[2], 1], [-1]))], {}


@generates("Expand", "Tile")
def _(d):
    x = d.data(3, 1, 2)
    shape = d.ints(0, 2, 3) if d.op == "Tile" else [2, d.pick(1, 3), d.int(0, 3), 1][d.int(0, 3) :]
    return [x, sizes(shape)], {}


@generates("Gather")
def _(d):
    x = d.data(*d.shape())
    axis = d.axis(x.ndim)
    indices = d.integers(d.shape(0, 2), -x.shape[axis], x.shape[axis] - 1, d.pick("i4", "i8"))
    return [x, indices], {"axis": axis}


@generates("GatherElements", "ScatterElements")
def _(d):
    x = d.data(*d.shape())
    axis, shape = d.axis(x.ndim), [d.int(1, n) for n in x.shape]
    reduction = d.pick("none", "add", *["max", "min"] * (d.opset >= 18))
    shape[axis] = 1 if reduction == "none" or d.opset < 16 else 4
    indices = d.integers(shape, -x.shape[axis], x.shape[axis] - 1)
    return [x, indices, d.integers(shape, -9, 9, x.dtype)], {"axis": axis, "reduction": reduction}


@generates("GatherND", "ScatterND")
def _(d):
    x = d.data(3, 4, 3)
    batch = d.flag() if "batch_dims" in d.schema.attributes else 0
    indices = d.integers([3, d.int(1, 3 - batch)], -3, 2)
    indices[:, 0] = d.rng.permutation(3)
    updates = d.integers([3, *x.shape[indices.shape[1] :]], -9, 9, x.dtype)
    return [x, indices, updates], {"batch_dims": batch, "reduction": d.pick("none", "add", "mul")}


@generates("OneHot")
def _(d):
    indices = d.integers(d.shape(), -5, 5)
    return [indices, sizes(d.int(1, 4)), d.floats(2)], {"axis": d.axis(indices.ndim + 1)}


@generates("Trilu")
def _(d):
    return [d.data(*d.shape(2)), d.maybe(d.integers([], -6, 6))], {"upper": d.flag()}


@generates("Unique")
def _(d):
    x = d.integers(d.shape(1, 2), 0, 2, np.float32)
    return [Constant(x)], {"axis": d.maybe(d.axis(x.ndim)), "sorted": d.flag(), "outputs": 4}


@generates("Range")
def _(d):
    dtype, step = d.pick(("int64", 1), ("int32", 1), ("float32", 0.25))
    numbers = d.int(-9, 9), d.int(-9, 9), d.pick(-3, -1, 1, 2)
    return [Constant(np.array(n * step, dtype)) for n in numbers], {}


@generates("Gemm")
def _(d):
    (m, k, n), (flip_a, flip_b) = d.ints(1, 4, 3), d.ints(0, 1, 2)
    a, b = d.floats(*[m, k][:: 1 - 2 * flip_a]), d.floats(*[k, n][:: 1 - 2 * flip_b])
    c = d.maybe(d.floats(*d.pick([], [n], [m, 1], [m, n])))
    return [a, b, c], {"transA": flip_a, "transB": flip_b, "alpha": d.maybe(0.5), "beta": 2.0}


@generates("MatMul")
def _(d):
    dtype = d.pick("float32", "float64", "int64")
    a, b = d.pick([3], [2, 3], [2, 1, 2, 3]), d.pick([3], [3, 4], [5, 3, 4])
    return [d.integers(shape, -(2**20), 2**20, dtype) for shape in (a, b)], {}


@generates("Einsum")
def _(d):
    equation = d.pick("ij,jk", "bA,Ac", "...i,...i->...", "ii->i", "ji", "i j, ...j -> ...i")
    return [d.floats(3, 3) for _ in equation.split(",")], {"equation": equation}


@generates("Conv", "ConvTranspose", "ConvInteger", "QLinearConv")
def _(d):
    rank, group, (inner, outer) = d.int(1, 2), d.int(1, 2), d.ints(1, 2, 2)
    attributes = d.window(rank) | {"group": group}
    shape = [2, group * inner, *d.ints(5, 8, rank)]
    kernel = [group * outer, inner, *attributes["kernel_shape"]]
    if d.op == "ConvTranspose":
        kernel[:2] = group * inner, outer
        attributes["output_padding"] = d.maybe([d.int(0, s - 1) for s in attributes["strides"]])
        if attributes["auto_pad"] == "NOTSET" and d.flag():
            axes = zip(shape[2:], attributes["strides"], kernel[2:], strict=True)
            attributes["output_shape"] = [s * (n - 1) + d.int(1, k) for n, s, k in axes]
    if d.op in ("Conv", "ConvTranspose"):
        return [d.floats(*shape), d.floats(*kernel), d.maybe(d.floats(group * outer))], attributes
    x, w, zero = d.bytes("u1", *shape), d.bytes("u1", *kernel), d.bytes("u1")
    if d.op == "ConvInteger":
        return [x, w, d.maybe(zero), d.bytes("u1")], attributes
    scales = d.positive(*d.pick([], [len(w)])) / 256
    rest = [d.positive(), d.bytes("u1"), d.maybe(d.integers([len(w)], -999, 999, np.int32))]
    return [x, d.positive(), zero, w, np.asarray(scales), d.bytes("u1"), *rest], attributes


@generates("MaxPool", "AveragePool", "LpPool")
def _(d):
    rank = d.int(1, 3)
    attributes = d.window(rank) | {"p": d.int(1, 3), "storage_order": d.flag()}
    attributes["ceil_mode"] = d.flag() * (attributes["auto_pad"] == "NOTSET")
    attributes["count_include_pad"] = d.flag() * (not attributes["dilations"])
    attributes["outputs"] = d.int(1, d.schema.max_output)
    return [d.floats(2, 2, *d.ints(5, 8, rank))], attributes


@generates("BatchNormalization", "InstanceNormalization", "GroupNormalization")
def _(d):
    x = d.floats(2, 4, *d.ints(2, 4, d.int(1, 2)))
    count = 2 if d.op == "GroupNormalization" and d.opset < 21 else 4
    return [x, *(d.positive(count) for _ in range(4))], {"epsilon": d.maybe(0.1), "num_groups": 2}


@generates("LayerNormalization", "RMSNormalization", "LpNormalization")
def _(d):
    x = d.floats(*d.shape())
    axis = d.axis(x.ndim)
    scale, bias = d.floats(*x.shape[axis:]), d.maybe(d.floats(*x.shape[axis:]))
    outputs = d.int(1, d.schema.max_output)
    return [x, scale, bias], {"axis": axis, "epsilon": 0.1, "p": d.int(1, 2), "outputs": outputs}


@generates("Resize")
def _(d):
    x, mode = d.floats(1, 2, *d.ints(2, 9, 2)), d.pick("nearest", "linear", "cubic")
    kinds = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
    kinds += ["half_pixel_symmetric"] * (d.opset >= 19) + ["tf_crop_and_resize"]
    kinds += ["tf_half_pixel_for_nn"] * (d.opset < 13 and mode == "nearest")
    attributes = {
        "mode": mode,
        "coordinate_transformation_mode": d.pick(*kinds),
        "nearest_mode": d.pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
        "cubic_coeff_a": d.maybe(-0.5),
        "exclude_outside": d.flag() * (mode == "cubic"),
        "extrapolation_value": 7.0,
    }
    roi = Constant(np.float32([0, 0, *d.rng.uniform(-0.2, 0.4, 2), 1, 1, 0.7, 1.1]))
    if d.flag():
        scales = [d.pick(0.5, 0.6, 1.5, 1.7, 2, 3) for _ in "hw"]
        return [x, roi, Constant(np.float32([1, 1, *scales]))], attributes
    scales = Constant(np.float32([])) if d.opset < 13 else None
    return [x, roi, scales, sizes([1, 2, *d.ints(1, 12, 2)])], attributes


@generates("GridSample")
def _(d):
    modes = ("linear", "cubic") if d.opset >= 20 else ("bilinear", "bicubic")
    mode = d.pick("nearest", *modes)
    rank = d.int(2, 3) if d.opset >= 20 and mode != "cubic" else 2
    x, grid = d.floats(2, 2, *d.ints(2, 5, rank)), d.floats(2, *d.ints(1, 4, rank), rank) * 1.5
    padding = d.pick("zeros", "border", "reflection")
    return [x, grid], {"mode": mode, "padding_mode": padding, "align_corners": d.flag()}


@generates("RoiAlign")
def _(d):
    d.opset = min(d.opset, 21)  # onnxruntime has no later one
    corners = d.floats(3, 2) * 2 + 2
    rois = np.concatenate([corners, corners + d.positive(3, 2) ** 3], 1)
    return [d.floats(2, 2, 6, 7), Constant(rois), d.integers([3], 0, 1)], {
        "coordinate_transformation_mode": d.maybe("output_half_pixel"),
        "output_height": d.int(1, 3),
        "output_width": d.int(1, 3),
        "sampling_ratio": d.int(0, 2),
        "spatial_scale": d.maybe(0.5),
    }


@generates("NonMaxSuppression")
def _(d):
    boxes, scores = Constant(d.positive(2, 9, 4)), Constant(d.floats(2, 2, 9))
    thresholds = [d.maybe(Constant(np.float32([x]))) for x in (0.3, -0.5)]
    return [boxes, scores, sizes([d.int(0, 9)]), *thresholds], {"center_point_box": d.flag()}


@generates("Col2Im", "DeformConv")
def _(d):
    image, kernel, pads = d.ints(5, 7, 2), d.ints(1, 3, 2), d.ints(0, 1, 4)
    strides, dilations = d.ints(1, 2, 2), d.ints(1, 2, 2)
    spans = np.multiply(dilations, np.subtract(kernel, 1)) + 1
    counts, taps = (np.add(pads[:2], pads[2:]) + image - spans) // strides + 1, math.prod(kernel)
    attributes = {"strides": strides, "dilations": dilations, "pads": pads}
    if d.op == "Col2Im":
        return [d.floats(2, 2 * taps, counts.prod()), sizes(image), sizes(kernel)], attributes
    group, moves = d.ints(1, 2, 2)
    x, w = d.floats(2, 4, *image), d.floats(2, 4 // group, *kernel)
    offset, mask = (d.floats(2, n * moves * taps, *counts) for n in (2, 1))
    attributes |= {"group": group, "offset_group": moves}
    return [x, w, offset, d.maybe(d.floats(2)), d.maybe(mask)], attributes


@generates("RNN", "GRU", "LSTM")
def _(d):
    gates, count = {"RNN": (1, 1), "GRU": (3, 2), "LSTM": (4, 3)}[d.op]
    direction = d.pick("forward", "reverse", "bidirectional")
    n, hidden = 1 + (direction == "bidirectional"), 3
    w, r = d.floats(n, gates * hidden, 2), d.floats(n, gates * hidden, hidden) / 2
    optional = [d.floats(n, 2 * gates * hidden), d.integers([2], 1, 4, np.int32)]
    optional += [d.floats(n, 2, hidden), d.floats(n, 2, hidden), d.floats(n, 3 * hidden)]
    names = [d.pick("Tanh", "Sigmoid", "Softsign", "HardSigmoid") for _ in range(n * count)]
    return [d.floats(4, 2, 2), w, r, *map(d.maybe, optional)], {
        "direction": direction,
        "hidden_size": hidden,
        "activations": d.maybe(names),
        "activation_alpha": [0.3] * len(names),
        "activation_beta": [0.4] * len(names),
        "clip": d.maybe(0.8),
        "input_forget": d.flag(),
        "linear_before_reset": d.flag(),
        "outputs": d.schema.max_output,
    }


@generates("QuantizeLinear", "DequantizeLinear")
def _(d):
    shape, dtype = d.ints(2, 5, d.int(2, 3)), d.pick("u1", "i1", *["i2"] * (d.opset >= 21))
    axis, block, each = d.axis(len(shape)), d.pick(0, 2) * (d.opset >= 21), list(shape)
    each[axis] = -(-shape[axis] // 2)
    each = each if block else d.pick([], [shape[axis]]) if d.opset >= 13 else []
    # Powers of two make ties.
    scale = d.pick(d.positive(*each), np.full(each, 2, np.float32))
    x = d.integers(shape, -300, 300, "f4") if d.op[0] == "Q" else d.bytes(dtype, *shape)
    return [x, scale, d.maybe(d.bytes(dtype, *each))], {"axis": axis, "block_size": block}


@generates("DynamicQuantizeLinear")
def _(d):
    x = d.floats(*d.shape())
    return [d.pick(x, abs(x), -abs(x), 0 * x)], {"outputs": 3}


@generates("MatMulInteger", "QLinearMatMul")
def _(d):
    # Without VNNI, onnxruntime saturates pairs of products of uint8 and int8.
    dtype, each = d.pick("u1", "i1"), d.pick([], [4])
    a, b = d.bytes(dtype, *d.shape(0, 2), 3), d.bytes(dtype, 3, 4)
    a_zero, b_zero = d.bytes(dtype), d.bytes(dtype, *each)
    if d.op == "MatMulInteger":
        return [a, b, d.maybe(a_zero), d.maybe(b_zero)], {}
    scale = np.asarray(d.positive() * 256)
    return [a, d.positive(), a_zero, b, d.positive(*each), b_zero, scale, d.bytes(dtype)], {}


@generates("DFT")
def _(d):
    parts, inverse, axis = d.int(1, 2), d.flag(), d.maybe(d.pick(1, 2, -2))
    operands = [d.floats(2, 4, 5, parts), d.maybe(sizes(d.int(2, 8))), axis and sizes(axis)]
    onesided = d.flag() * (parts == 1 and not inverse)
    return operands, {"axis": axis, "inverse": inverse, "onesided": onesided}


@generates("STFT")
def _(d):
    length = d.int(2, 8)
    operands = [d.floats(2, 16, 1), sizes(d.int(1, 4)), d.maybe(d.floats(length)), sizes(length)]
    return operands, {"onesided": d.flag()}


@generates("SoftmaxCrossEntropyLoss", "NegativeLogLikelihoodLoss")
def _(d):
    rest = d.shape(0, 2)
    operands = [d.floats(5, 4, *rest), d.integers([5, *rest], 0, 3), d.maybe(d.positive(4))]
    return operands, {"reduction": d.pick("none", "sum", "mean"), "ignore_index": d.maybe(1)}


@generates("Attention")
def _(d):
    heads, length = d.pick(1, 2), d.int(1, 4)
    q, k, v = d.floats(2, 2, 3, 4), d.floats(2, heads, length, 4), d.floats(2, heads, length, 2)
    attributes = {"is_causal": d.flag(), "scale": d.maybe(0.3), "softcap": d.maybe(2.0)}
    return [q, k, v, d.maybe(d.floats(3, length))], attributes
