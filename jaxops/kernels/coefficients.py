"""Constants and fits, written by `python -m scripts.fit`. Do not edit.

Terms run from the constant upwards, and a rational function is a numerator and a denominator.
Each error is the fit's share of the relative error of the function that it serves.
"""


def _floats(text: str) -> tuple[float, ...]:
    return tuple(map(float.fromhex, text.split()))


HALF_PI = _floats("0x1.921fb54442d18p+0 0x1.1a62633145c07p-54")
HALF_PI_SPLIT = _floats("""
    0x1.921fb54400000p+0 0x1.0b4611a600000p-34 0x1.3198a2e000000p-69
    0x1.b839a252049c1p-104
""")
LOG2_E = _floats("0x1.71547652b82fep+0 0x1.777d0ffda0d24p-56")
LN2_SPLIT = _floats("0x1.62e42fefa4000p-1 -0x1.8432a1b0e2634p-43")

# 1/(2*pi) for float32, less the bits that give whole turns from each start on
TURN_WINDOW_STARTS = _floats("0x1.0000000000000p+50 0x1.0000000000000p+76 0x1.0000000000000p+102")
TURN_WINDOWS = (
    _floats("0x1.45f306e000000p-3 -0x1.b1bbead000000p-34 -0x1.80f62a0b82b2dp-64"),
    _floats("-0x1.1b1bbeb000000p-30 0x1.4fe13ac000000p-61 -0x1.70565911f924fp-93"),
    _floats("-0x1.5ac07b1000000p-55 -0x1.4170566000000p-85 0x1.bb81b6c52b328p-115"),
    _floats("-0x1.505c159000000p-83 -0x1.911f925000000p-113 0x1.4acc9e21c8210p-145"),
)
# 2**-52/(2*pi) for float64, in 64-bit words
TURN_WORDS = (
    0x000000000000028B, 0xE60DB9391054A7F0, 0x9D5F47D4D377036D, 0x8A5664F10E4107F9,
    0x458EAF7AEF1586DC, 0x91B8E909374B8019, 0x24BBA827464873F8, 0x77AC72C4A69CFBA2,
    0x08D7D4BAED1213A6, 0x71C09AD17DF904E6, 0x4758E60D4CE7D272, 0x117E2EF7E4A0EC7F,
    0xE25FFF7816603FBC, 0xBC462D6829B47DB4, 0xD9FB3C9F2C26DD3D, 0x18FD9A797FA8B5D4,
    0x9EEB1FAF97C5ECF4, 0x1CE7DE294A4BA9AF, 0xED7EC47E35742158,
)

# tan(pi*r/2) / r in s = r**2 on [0, 0.253]; error 2**-35.3
TAN_SINGLE = (
    _floats("0x1.921fb5446b6f3p+0 -0x1.b9fbd9a9fa000p-2 0x1.50fb1864abb42p-7"),
    _floats("0x1.0000000000000p+0 -0x1.18e53d27bbe9ap+0 0x1.8e5ad0631a7b0p-4"),
)

# (sin(r) - r) / r**3 in s = r**2 on [0, 0.6169]; error 2**-57.1
SIN_DOUBLE = _floats("""
    -0x1.5555555555555p-3 0x1.111111111110bp-7 -0x1.a01a01a018a6dp-13
    0x1.71de3a53308f7p-19 -0x1.ae64528d8337bp-26 0x1.61208c4abcac8p-33
    -0x1.aaa2487833e4ap-41
""")

# (cos(r) - 1 + r**2/2) / r**4 in s = r**2 on [0, 0.6169]; error 2**-59.6
COS_DOUBLE = _floats("""
    0x1.555555555554bp-5 -0x1.6c16c16c14f91p-10 0x1.a01a019c8451fp-16
    -0x1.27e4f7eac67c7p-22 0x1.1ee9d7b600dc0p-29 -0x1.8fa49a9431a8cp-37
""")

# (expm1(r) - r) / r**2 on [-0.3466, 0.3466]; error 2**-59.9
EXP_DOUBLE = _floats("""
    0x1.0000000000000p-1 0x1.5555555555559p-3 0x1.555555555553fp-5
    0x1.111111110f6dbp-7 0x1.6c16c16c1f06ap-10 0x1.a01a01afd33dap-13
    0x1.a01a017bca447p-16 0x1.71ddf8807d1c7p-19 0x1.27e53625c25fap-22
    0x1.af5e71b16627ep-26 0x1.1ee88eba654d3p-29
""")
