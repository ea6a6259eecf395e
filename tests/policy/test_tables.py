"""Users' own tables."""

import jax
import jax.numpy as jnp
import pytest

import jaxops
from jaxops import UnsupportedError, route, target
from tests.support import ROOT

STORED = ROOT / "tests" / "stored" / "table-v1.toml"
LIMIT = "format = 2\nops.sin.limits = [{%s}]"
BASE = 'format = 1\nextends = "A2"\n'


@pytest.fixture
def write(tmp_path):
    def write(text, name="mine.toml", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


def test_a_format_1_table():
    expected = {
        ("tan", "int8"): ("ai_core", "float16"),
        ("tan", "int16"): ("ai_cpu", "int16"),
        ("tan", "float32"): ("ai_cpu", "float32"),
        ("tan", "complex64"): ("refused", None),
        ("tan", "complex128"): ("unknown", "complex128"),
        ("tan", "uint32"): ("refused", None),
        ("isclose", "float32"): ("ai_cpu", "float32"),
        ("isclose", "float16"): ("ai_core", "float16"),
        ("ceil", "float64"): ("ai_cpu", "float64"),
    }
    routes = {key: route(*key, soc=str(STORED)) for key in expected}
    assert {key: (r.engine, r.compute_dtype) for key, r in routes.items()} == expected
    found = route("tan", "bfloat16", STORED)
    assert (found.soc, found.undocumented) == ("prototype", True)
    assert found.reason.endswith("firmware 2")
    assert route("cos", "float16", STORED).reason == (
        "the entry point launches tan instead, and the launcher sends float16 to the AI Core; "
        "varies with shape or attributes: odd lengths fall back"
    )
    assert route("astype", "float64", STORED, to="float32").engine == "ai_core"
    assert route("astype", "float32", STORED, to="float16").engine == "ai_cpu"


def test_a_source_that_is_given_an_engine_leaves_its_inherited_pairs(write):
    path = write(BASE + 'ops.astype.ai_cpu = ["int8"]')
    assert route("astype", "int8", path).engine == "ai_cpu"
    assert route("astype", "int32", path).engine == "ai_core"


@pytest.mark.parametrize(
    ("row", "op", "e5m2", "int4"),
    [
        ('ops.add.ai_core = ["float8"]', "add", "ai_core", "refused"),
        ('ops.add.ai_cpu = ["int4"]\nops.add.kernel = []', "add", "refused", "ai_cpu"),
        ('ops.add.ai_core = ["others"]', "add", "ai_core", "ai_core"),
        ("ops.add.refuses = []", "add", "unknown", "unknown"),
        ('ops.tile.refuses = ["others"]', "tile", "refused", "refused"),
        ('ops.tile.unknown = ["others"]', "tile", "unknown", "unknown"),
        ('ops.astype.refuses = ["others"]', "astype", "refused", "refused"),
    ],
)
def test_a_dtype_that_a_file_does_not_name_is_among_its_others(write, row, op, e5m2, int4):
    path = write(f'format = 1\nextends = "A5"\n{row}')
    assert [route(op, dtype, path).engine for dtype in ("float8_e5m2", "int4")] == [e5m2, int4]


def test_an_op_without_a_row_is_unknown_and_runs(write):
    path = write('format = 1\n[ops.tan]\nai_core = ["float16"]')
    assert route("tan", "float32", path).engine == "refused"
    found = route("ceil", "float32", path)
    assert (found.engine, found.supported, found.soc) == ("unknown", False, "mine")
    with target(path, on_fallback="error"):
        assert jaxops.ceil(1.5) == 2


def test_extends_is_relative_to_the_file(write):
    write(BASE + '[ops.ceil]\nrefuses = ["float32"]', "parent.toml")
    assert route("ceil", "float32", write('format = 1\nextends = "parent.toml"')).stage == "entry"


def test_an_edited_table_is_a_new_target(write):
    f = jax.jit(jaxops.ceil)
    with target(write(BASE)):
        assert f(1.5) == 2
    with target(write(BASE + "ops.ceil.refuses = ['all']")), pytest.raises(UnsupportedError):
        f(1.5)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_files_as_windows_saves_them(write, encoding):
    text = ("# Für den Prüfstand\n" + STORED.read_text()).replace("\n", "\r\n")
    assert target(write(text, encoding=encoding)) == target(STORED)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "gb18030"])
@pytest.mark.parametrize("name", ["A→B", "é", "昇腾"])
def test_utf8_and_any_marked_file_are_read_as_they_are(write, encoding, name):
    text = BASE + f'name = "{name}"'
    assert target(write("\ufeff" + text, encoding=encoding)).soc == target(write(text)).soc == name


@pytest.mark.parametrize("encoding", ["gbk", "big5", "shift_jis", "utf-16-le", "utf-16-be"])
def test_comments_in_another_encoding(write, encoding):
    assert target(write("# 表 功能\n" + STORED.read_text(), encoding=encoding)) == target(STORED)


def test_a_backslash_after_such_a_character(write):
    for name, encoding in ((r"é\"x", "latin-1"), ("表", "shift_jis")):
        path = write(BASE + f'name = "{name}"  # "a"', encoding=encoding)
        assert route("tan", "float32", path).supported


def test_characters_are_never_guessed(write):
    write(BASE + "ops.ceil.refuses = ['all']", "原型.toml")
    path = write('format = 1\nextends = "原型.toml"\nname = "A2 昇腾"', encoding="gbk")
    found = route("ceil", "float32", path)
    assert (found.engine, set(found.soc)) == ("refused", set("A2 \ufffd"))


@pytest.mark.parametrize(
    ("op", "dtype"), [("tan", "float32"), ("tan", "float64"), ("astype", "int8")]
)
def test_unknown_replaces_an_inherited_engine(write, op, dtype):
    path = write(BASE + f'ops.{op}.unknown = ["{dtype}"]')
    assert route(op, dtype, path).engine == "unknown"
    assert route(op, "float16", path).engine == "ai_core"


def test_any_line_end(write):
    assert target(write(STORED.read_text().replace("\n", "\r"))) == target(STORED)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "format: the version is missing"),
        ("format = 3", "format: the version is 3"),
        (
            BASE + "kernels.missing = ['sin']",
            "`kernels`, `limits` and `conventions` need `format = 2`",
        ),
        ("format = 2\nkernels.missing = ['sine']", "kernels: unknown op 'sine'"),
        (
            "format = 2\nkernels.bilt = []",
            "kernels.bilt: unknown key 'bilt'; the nearest are built",
        ),
        ("format = 2\nkernels = {built = ['sin'], missing = ['Sin']}", "kernels: both built and"),
        (LIMIT % "", "ops.sin.limits.0: a limit needs `min` or `max`"),
        (LIMIT % "max.strides = 2", "ops.sin.limits.0.max.strides: unknown attribute 'strides'"),
        (LIMIT % "max.rank = -1", "ops.sin.limits.0.max.rank: .*greater than or equal to 0"),
        (LIMIT % "min.rank = 3, max.rank = 2", "ops.sin.limits.0: the min of rank is above"),
        (LIMIT % "most.rank = 3", "ops.sin.limits.0.most: unknown key 'most'"),
        ("format = ", "Invalid value"),
        (BASE + "extend = 'A3'", "extend: unknown key 'extend'; the nearest are extends"),
        (
            BASE + "ops.tan.aicore = []",
            "ops.tan.aicore: unknown key 'aicore'; the nearest are ai_core",
        ),
        (BASE + "ops.tan.ai_core = ['fp32']", "ops.tan.ai_core: unknown dtype 'fp32'"),
        (BASE + "ops.tan.ai_core = 'float32'", "ops.tan.ai_core: Input should be a valid list"),
        (BASE + "ops.tan.converts.real = []", "ops.tan.converts.real: unknown dtype 'real'"),
        (BASE + "ops.ciel.ai_core = []", "ops.ciel: unknown op 'ciel'; the nearest are ceil"),
        (BASE + "ops.tan = {ai_core = ['int8'], ai_cpu = ['ints']}", "ops.tan: both ai_core and"),
        (
            BASE + "ops = {isclose = {}, IsClose = {}}",
            "ops.IsClose: ops.isclose already covers isclose",
        ),
        (BASE + "ops = {sin.also = ['cos'], cos = {}}", "ops.cos: ops.sin already covers cos"),
        (BASE + "ops.sin.also = ['cosx']", "ops.sin: unknown op 'cosx'; the nearest are cos"),
        (BASE + "ops.sin.via = {a = ['ints'], b = ['int8']}", "ops.sin: via lists int8 twice"),
        (BASE + "ops.sin.ai_core_to.int8 = []", "ops.sin: ai_core_to is a key of astype alone"),
        ("format = 1\nextends = 'A9'", "extends: unknown SoC 'A9'"),
        ("format = 1\nextends = 'gone.toml'", "extends: .*gone.toml: No such file"),
        ("format = 1\nextends = 'mine.toml'", "extends: these tables form a cycle"),
        ("#" * 2**20 + "\n", "a table may not exceed 1 MiB"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_names_the_file_and_the_key(write, text, message):
    with pytest.raises(ValueError, match=f"mine.toml: {message}"):
        target(write(text))


def test_a_table_of_format_2():
    path = STORED.with_name("table-v2.toml")
    found = {op: route(op, "float32", path) for op in ("sin", "cos", "exp")}
    assert [(r.engine, r.stage) for r in found.values()] == [
        ("refused", "kernel"),
        ("ai_core", "launcher"),
        ("ai_core", "launcher"),
    ]
    assert route("sin", "float64", path).engine == "ai_cpu"
    assert route("sinc", "float32", path).engine == "refused"  # it launches sin

    def rows(rank):
        report = jaxops.explain(lambda x: jnp.exp(jnp.cos(x)), path)(jnp.ones((1,) * rank))
        return {row.op: (row.engine, row.undocumented) for row in report.rows}

    assert rows(2) == {"cos": ("ai_core", False), "exp": ("ai_core", True)}
    assert [rows(rank)["cos"][0] for rank in (0, 3, 4, 5)] == [
        *("refused", "ai_core", "ai_cpu", "refused")
    ]


def test_a_table_overrules_the_kernels_that_it_inherits(write):
    def engines(text):
        path = write(text + "\n")
        return [route(op, "float32", path).engine for op in ("exp", "tanh")]

    assert engines("format = 1\nextends = '310B'") == ["refused", "refused"]
    mine = "format = 1\nextends = '310B'\nops.exp.ai_core = ['float32']"
    assert engines(mine) == ["ai_core", "refused"]
    assert engines("format = 2\nextends = '310B'\nkernels = {}") == ["ai_core", "ai_core"]
    path = write("format = 1\nextends = '310P'\nops.add.undocumented = ['all']")
    assert jaxops.explain(jnp.add, path)(jnp.ones(2), jnp.ones(2)).rows[0].undocumented


def test_a_name_stays_text(write):
    table = jaxops.capabilities("ceil", write(BASE + 'name = "<b>[red]x"'))
    assert "&lt;b&gt;[red]x" in table._repr_html_()
    assert "<b>[red]x" in str(table)
