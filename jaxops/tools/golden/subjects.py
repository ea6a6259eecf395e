"""What golden data is made for: an op with its usual call, or a function with given arguments."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import mpmath
import numpy as np
from jax.core import Tracer

from jaxops.core import dtypes
from jaxops.jaxpr.arguments import is_array, partition
from jaxops.kernels.math.hard_cases import HARD_CASES
from jaxops.opinfo import tiling
from jaxops.opinfo.database import INFOS, info_of
from jaxops.opinfo.errors import arguments, refined
from jaxops.opinfo.info import OpInfo
from jaxops.opinfo.inputs import SORTED
from jaxops.opinfo.tiling import Shapes
from jaxops.policy import tables
from jaxops.policy.conventions import check_convention, with_convention
from jaxops.policy.routes import Engine
from jaxops.policy.targets import active, route
from jaxops.precision.floats import wide
from jaxops.tools.golden import rows, values
from jaxops.tools.golden.calls import KernelCall, is_key, parameters, positional
from jaxops.tools.golden.request import Request, for_each

DEFAULT_SOC = "ascend910b"


class Subject:
    name: str
    soc: str | None = None
    """The chip that chose the dtypes."""
    dtypes: Sequence[Any]
    shapes: Shapes
    """Those of the inputs that are drawn, as they were asked for."""
    shapes_given: bool

    def x64(self, dtype: Any) -> bool:
        """An op gives the dtypes that it has with x64 on, as CANN's do."""
        return True

    def suite(self, dtype: Any) -> list[Shapes]:
        raise NotImplementedError

    def call(self, dtype: Any, shapes: Shapes) -> KernelCall:
        raise NotImplementedError

    def notes(self, call: KernelCall, shapes: Shapes) -> list[str]:
        if not (call.info and call.info.freedom):
            return []
        return [
            f"{call.info.name} leaves open {call.info.freedom}. A right kernel that chooses "
            "otherwise will fail."
        ]


def prepared(fn: Any, request: Request) -> Callable[[Any, Any], Subject]:
    """Checks what needs no arguments, and gives the function from `args, kwargs` to the subject."""
    info = _op_info(fn)
    if request.soc is not None:
        tables.load(request.soc)  # a misspelt chip is an error even where it chooses nothing
    if request.hard and not (info and (info.hard_inputs or info.name in HARD_CASES)):
        name = info.name if info else "a function that is not an op of jaxops"
        raise ValueError(f"golden: no hard inputs are known for {name}. Ask for special values.")

    def subject(args: Sequence[Any], kwargs: Mapping[str, Any]) -> Subject:
        usual = not args and not partition(kwargs)[0]
        if info and (chip := _chip(request, chooses_dtypes=usual and not request.dtypes)):
            kwargs = with_convention(chip, info.name, kwargs)
            check_convention(chip, info.name, kwargs)
        if info and usual:
            return _Op(info, kwargs, request)
        return _Function(info.function if info else fn, info, args, kwargs, request)

    return subject


def _chip(request: Request, chooses_dtypes: bool) -> tables.Table | None:
    """The chip whose values an op has to give, if there is one."""
    if request.soc is None and (policy := active()):
        return policy.table
    soc = request.soc or (DEFAULT_SOC if chooses_dtypes else None)
    return tables.load(soc) if soc else None


def _op_info(fn: Any) -> OpInfo | None:
    if not isinstance(fn, str):
        return next((info for info in INFOS.values() if info.function is fn), None)
    return info_of(fn)


class _Op(Subject):
    """It is called as its first example is, with the user's keywords in place of the example's."""

    def __init__(self, info: OpInfo, keywords: Mapping[str, Any], request: Request) -> None:
        self.name, self._info, self._keywords, self._request = info.name, info, keywords, request
        self.shapes = tuple(for_each(request.shape or [tiling.TAILED], info.arity, "shape"))
        self.shapes_given = bool(request.shape)
        self.dtypes = request.dtypes or self._on_the_ai_core()
        if odd := [dtype for dtype in self.dtypes if dtype.name not in info.takes]:
            raise ValueError(
                f"golden: {info.name} does not take {odd[0]}. It takes {', '.join(info.takes)}."
            )

    def _on_the_ai_core(self) -> list[np.dtype]:
        soc = self._request.soc or (None if active() else DEFAULT_SOC)
        to = self._keywords.get("dtype") if self.name == "astype" else None
        routes = [route(self.name, dtype, soc, to=to) for dtype in self._info.takes]
        self.soc = routes[0].soc
        if found := [jnp.dtype(r.dtype) for r in routes if r.engine is Engine.AI_CORE]:
            return sorted(found, key=lambda dtype: dtypes.kind(dtype) != "floating")
        raise ValueError(
            f"golden: {self.soc} is not known to run {self.name} on its AI Core in any dtype. "
            "Name a dtype."
        )

    def suite(self, dtype: Any) -> list[Shapes]:
        return tiling.shapes(dtype, self._info.arity, self._info.elementwise)

    def notes(self, call: KernelCall, shapes: Shapes) -> list[str]:
        made = [x.shape for x in call.inputs.values()]
        notes = super().notes(call, shapes)
        if self.shapes_given and shapes == self.shapes and made and shapes[0] not in made:
            notes.append(
                f"No input has the shape {list(shapes[0])}: the samples of {self.name} take their "
                "own. Give each input with `--arg` to fix its shape."
            )
        return notes

    def call(self, dtype: Any, shapes: Shapes) -> KernelCall:
        info = self._info
        drawn = values.inputs([jax.ShapeDtypeStruct(s, dtype) for s in shapes], info, self._request)
        operands = [kind.prepare(x.array) for kind, x in zip(info.inputs, drawn, strict=True)]
        usual, keywords = arguments(info.examples[0], *operands)
        given, names = dict(self._keywords), parameters(info.function, len(usual))
        args = [given.pop(name, x) for name, x in zip(names, usual, strict=True)]
        keywords = keywords | given
        arrays, skeleton = partition((args, keywords))

        def reference(*operands: np.ndarray) -> Any:
            args, kwargs = skeleton.fill(operands)
            if info.bounds and kwargs.get("dtype"):  # or NumPy would accumulate in it
                kwargs["dtype"] = wide(jnp.dtype(kwargs["dtype"]))
            result = info.reference(*args, **kwargs)
            if not (info.exact and dtype.kind in "fc" and dtypes.is_wide(dtype)):
                return result
            exact = functools.partial(info.exact, mpmath.mp, **kwargs)
            points = np.broadcast_arrays(*args)
            return [
                refined(lambda *xs, i=i: jax.tree.leaves(exact(*xs))[i], points, np.array(y), 0)[0]
                for i, y in enumerate(jax.tree.leaves(result))
            ]

        # A reference takes no Python scalar for an operand.
        whole = len(arrays) == len(partition(usual)[0])
        more = {"info": info, "reference": reference if whole else None}
        integers = dtype.kind in "biu" and "dtype" not in (*names, *keywords)
        function = _giving_float32(info.function) if integers else info.function
        call = KernelCall.of(function, args, keywords, drawn, **more)
        return _with_varied_rows(call, drawn, self._request)


def _with_varied_rows(
    call: KernelCall, drawn: Sequence[values.Drawn], request: Request
) -> KernelCall:
    if rows.vary(call, request.seed):
        values.plant_edges(drawn, call.info, request)
    return call


def _giving_float32(op: Callable[..., Any]) -> Callable[..., Any]:
    """CANN makes float32 of any integer, where JAX with x64 on makes float64 of some."""

    @functools.wraps(op)
    def narrowed(*args: Any, **kwargs: Any) -> Any:
        results = op(*args, **kwargs)
        return jax.tree.map(lambda y: y.astype("float32") if y.dtype == "float64" else y, results)

    return narrowed


class _Function(Subject):
    """Each `ShapeDtypeStruct` among its arguments is drawn."""

    def __init__(
        self,
        function: Callable[..., Any],
        info: OpInfo | None,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        request: Request,
    ) -> None:
        self.name = info.name if info else getattr(function, "__name__", type(function).__name__)
        self._function, self._info, self._request = function, info, request
        if request.shape and args:
            raise ValueError("golden: the arguments have their shapes. Give them or a shape.")
        self.shapes_given = bool(request.shape or args)
        if implied := not args:
            needed = [p for p in positional(function) if p.default is p.empty]
            count = sum(p.name not in kwargs for p in needed)
            shapes = for_each(request.shape or [tiling.TAILED], count, "shape")
            dtype = request.dtypes[0] if request.dtypes else np.float32
            args = [jax.ShapeDtypeStruct(shape, dtype) for shape in shapes]
        args, kwargs = [*args], dict(kwargs)
        for p in positional(function)[len(args) :]:  # the command gives attributes only by name
            if p.kind is not p.POSITIONAL_ONLY or p.name not in kwargs:
                break
            args.append(kwargs.pop(p.name))
        given = args, kwargs
        if any(isinstance(x, Tracer) for x in jax.tree.leaves(given)):
            raise TypeError("golden: an argument is traced. Call it outside `jit` and `grad`.")
        self._types, self._rest = partition(given, lambda x: isinstance(x, jax.ShapeDtypeStruct))
        self._varied = [implied or jnp.issubdtype(x.dtype, jnp.inexact) for x in self._types]
        self.shapes = tuple(x.shape for x in self._types)
        self.dtypes = [*request.dtypes] if request.dtypes else [None]
        drawing = {"suite", "special", "hard", "range"} if not self._types else set()
        for option in sorted(drawing | (set() if any(self._varied) else {"dtype"})):
            if getattr(request, option):
                raise ValueError(
                    f"golden: {option} is for arguments that are drawn, and would change none "
                    "here. Give a dtype and a shape in place of an array."
                )

    def x64(self, dtype: Any) -> bool:
        """A function is traced as the user would trace it, unless that would narrow an argument."""
        pairs = zip(self._types, self._varied, strict=True)
        given = [x for x in self._rest.leaves if is_array(x)]
        found = [
            *(dtype if v and dtype is not None else x.dtype for x, v in pairs),
            *(x.dtype for x in given),
        ]
        numeric = (d for d in found if not dtypes.is_opaque(d))
        return bool(self._info or jax.enable_x64.value or any(map(dtypes.is_wide, numeric)))

    def suite(self, dtype: Any) -> list[Shapes]:
        """Every axis that is as long as the first argument's last takes each of the lengths."""
        if not self.shapes_given:
            return tiling.shapes(np.float32 if dtype is None else dtype, len(self.shapes), True)
        first = next((x for x in self._types if x.shape and not is_key(x)), None)
        if first is None:
            raise ValueError("golden: a suite needs an argument with an axis.")
        return [
            tuple(tuple(n if side == first.shape[-1] else side for side in s) for s in self.shapes)
            for n in tiling.lengths(first.dtype if dtype is None else dtype)
        ]

    def call(self, dtype: Any, shapes: Shapes) -> KernelCall:
        types = [
            jax.ShapeDtypeStruct(shape, dtype if varied and dtype is not None else x.dtype)
            for x, shape, varied in zip(self._types, shapes, self._varied, strict=True)
        ]
        drawn = values.inputs([x for x in types if not is_key(x)], self._info, self._request)
        arrays = [x.array for x in drawn]
        if self._info and arrays and self._info.inputs[0] is SORTED:
            arrays[0][...] = np.sort(arrays[0].astype(wide(arrays[0].dtype)))
        key = jax.random.key(self._request.seed)
        args, kwargs = self._rest.fill(
            [
                jax.random.split(jax.random.fold_in(key, i), x.shape)
                if is_key(x)
                else arrays.pop(0)
                for i, x in enumerate(types)
            ]
        )
        call = KernelCall.of(self._function, args, kwargs, drawn, info=self._info)
        return _with_varied_rows(call, drawn, self._request)
