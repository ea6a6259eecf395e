"""Constants and fits, written by `python -m scripts.fit`. Do not edit.

Terms run from the constant upwards, and a rational function is a numerator and a denominator.
Each error is the fit's share of the relative error of the function that it serves.
"""


def _floats(text: str) -> tuple[float, ...]:
    return tuple(map(float.fromhex, text.split()))


HALF_PI = _floats("0x1.921fb54442d18p+0 0x1.1a62633145c07p-54")
HALF_PI_SPLIT = _floats("""
    0x1.921fb54400000p+0 0x1.0b4611a600000p-34 0x1.3198a2e000000p-69 0x1.b839a252049c1p-104
""")
LOG2_E = _floats("0x1.71547652b82fep+0 0x1.777d0ffda0d24p-56")
LOG10_E = _floats("0x1.bcb7b1526e50ep-2 0x1.95355baaafad3p-57")
TWO_THIRDS = _floats("0x1.5555555555555p-1 0x1.5555555555555p-55")
SINC_QUADRATIC = _floats("-0x1.a51a6625307d3p+0 -0x1.1873d8912200cp-55")
DIGAMMA_ROOT = _floats("0x1.762d86356be3fp+0 0x1.b86a722197829p-54")
EXPI_ROOT = _floats("0x1.7d72952b4b5fcp-2 0x1.e4c986021c6f2p-57")
LOG_TWO_PI_E = _floats("0x1.6b3f8e4325f5ap+1 0x1.4d252f2400510p-53")
LN2 = _floats("0x1.62e42fefa39efp-1 0x1.abc9e3b39803fp-56")
LN2_SPLIT = _floats("0x1.62e42fefa4000p-1 -0x1.8432a1b0e2634p-43")
LN2_FAST = {
    "float32": _floats("0x1.62e4000000000p-1 0x1.7f7d1c0000000p-20"),
    "float64": _floats("0x1.62e42fefa4000p-1 -0x1.8432a1b0e2634p-43"),
}
LOG10_2 = {
    "float32": _floats("0x1.3442000000000p-2 -0x1.95ec100000000p-19"),
    "float64": _floats("0x1.34413509f8000p-2 -0x1.80433b83b532ap-44"),
}
PI_FAST = {
    "float32": _floats("""
        0x1.9200000000000p+1 0x1.fb40000000000p-11 0x1.4440000000000p-23 0x1.68c2340000000p-38
    """),
    "float64": _floats("""
        0x1.921fb54400000p+1 0x1.0b4611a600000p-33 0x1.3198a2e000000p-68 0x1.b839a252049c1p-103
    """),
}

# 1/(2*pi) for float32, and that less the bits that give whole turns from the start on
TURN_WINDOW_START = 2.0**76
TURN_WINDOWS = (
    _floats("""
        0x1.45f306e000000p-3 -0x1.b1bbead000000p-34 -0x1.80f62a1000000p-64 0x1.1f534ddc0db63p-94
    """),
    _floats("""
        -0x1.5ac07b1000000p-55 -0x1.4170566000000p-85 0x1.bb81b6c000000p-115 0x1.4acc9e21c8210p-145
    """),
)
# 2**-52/(2*pi) for float64, in 64-bit words
TURN_WORDS = (
    0x000000000000028B, 0xE60DB9391054A7F0, 0x9D5F47D4D377036D, 0x8A5664F10E4107F9,
    0x458EAF7AEF1586DC, 0x91B8E909374B8019, 0x24BBA827464873F8, 0x77AC72C4A69CFBA2,
    0x08D7D4BAED1213A6, 0x71C09AD17DF904E6, 0x4758E60D4CE7D272, 0x117E2EF7E4A0EC7F,
    0xE25FFF7816603FBC, 0xBC462D6829B47DB4, 0xD9FB3C9F2C26DD3D, 0x18FD9A797FA8B5D4,
    0x9EEB1FAF97C5ECF4, 0x1CE7DE294A4BA9AF, 0xED7EC47E35742158,
)

# sin(pi*r) / r in r**2 on [0, 0.253]; error 2**-35.4
SINPI_SINGLE = _floats("""
    0x1.921fb5441b78ep+1 -0x1.4abbce4de1f34p+2 0x1.466bbf6c6a29cp+1 -0x1.32d101970c78ep-1
    0x1.500d6ce5b6755p-4 -0x1.cbee33a4c5358p-8
""")

# tan(pi*r/2) / r in r**2 on [0, 0.253]; error 2**-35.3
TAN_SINGLE = (
    _floats("0x1.921fb5446b6f1p+0 -0x1.b9fbd985f3be4p-2 0x1.50fb17a1d6ca5p-7"),
    _floats("0x1.0000000000000p+0 -0x1.18e53d2200223p+0 0x1.8e5ad0082d414p-4"),
)

# (sin(r) - r) / r**3 in r**2 on [0, 0.6169]; error 2**-57.1
SIN_DOUBLE = _floats("""
    -0x1.5555555555555p-3 0x1.111111111110bp-7 -0x1.a01a01a018a6dp-13 0x1.71de3a533094fp-19
    -0x1.ae64528d89c87p-26 0x1.61208c4ea0a31p-33 -0x1.aaa24a4782e2ep-41
""")

# (cos(r) - 1 + r**2/2) / r**4 in r**2 on [0, 0.6169]; error 2**-59.7
COS_DOUBLE = _floats("""
    0x1.555555555554bp-5 -0x1.6c16c16c14f92p-10 0x1.a01a019c84576p-16 -0x1.27e4f7eaca1cbp-22
    0x1.1ee9d7b855326p-29 -0x1.8fa49bba4b178p-37
""")

# (sinc(r) - 1 + (pi*r)**2/6) / r**4 in r**2 on [0, 0.25]; error 2**-58.6
SINC_DOUBLE = _floats("""
    0x1.9f9cb402bc46cp-1 -0x1.86a8e4720db46p-3 0x1.ac6805cf32f59p-6 -0x1.33816aa344b3bp-9
    0x1.3747194b1ecd4p-13 -0x1.d42415c8314bfp-18 0x1.0fac78af53908p-22 -0x1.e7c78405de9c7p-28
""")

# asin(r) / r in r**2 on [0, 0.25]; error 2**-31.9
ASIN_SINGLE = _floats("""
    0x1.0000000118000p+0 0x1.55554848aa0d8p-3 0x1.333988e14f339p-4 0x1.6c91bb07671d6p-5
    0x1.0554e04257b3ep-5 0x1.cf5229086a59bp-7 0x1.365bf7b463d0dp-5
""")

# (asin(r) - r) / r**3 in r**2 on [0, 0.25]; error 2**-58.9
ASIN_DOUBLE = _floats("""
    0x1.5555555555577p-3 0x1.333333332e0fep-4 0x1.6db6db72144c8p-5 0x1.f1c71a9459410p-6
    0x1.6e8bdeef15825p-6 0x1.1c49ef6d874c6p-6 0x1.ca1fa1e7f4721p-7 0x1.7584eee4c1d43p-7
    0x1.613fb54239531p-7 0x1.e5c8b77917ba6p-9 0x1.63a94fccae263p-6 -0x1.580ebf3772b98p-6
    0x1.0b4be06fc3097p-5
""")

# atan(r) / r in r**2 on [0, 1]; error 2**-34.0
ATAN_SINGLE = _floats("""
    0x1.ffffffff7eaafp-1 -0x1.555554268bb67p-2 0x1.9999238d1523bp-3 -0x1.2489326e00b16p-3
    0x1.c661115541e3ap-4 -0x1.6fd4a6c6d2cb5p-4 0x1.28c8eff549a92p-4 -0x1.bca7dbd74ae9bp-5
    0x1.183f2ad8fb7c1p-5 -0x1.07f9f2179886bp-6 0x1.3dea501fb8002p-8 -0x1.670900d5e6e0ap-11
""")

# (atan(r) - r) / r**3 in r**2 on [0, 0.1716]; error 2**-57.2
ATAN_DOUBLE = _floats("""
    -0x1.555555555553dp-2 0x1.999999999578fp-3 -0x1.24924922a8b18p-3 0x1.c71c70e465980p-4
    -0x1.745cf8afc1143p-4 0x1.3b11162ab2fdap-4 -0x1.10eb9834541b3p-4 0x1.df0d8871a44a3p-5
    -0x1.9ccb07cd67035p-5 0x1.37c287ddad4b2p-5 -0x1.254157512189ep-6
""")

# (2**r - 1) / r on [-0.5, 0.5]; error 2**-32.0
EXP2_SINGLE = _floats("""
    0x1.62e42fefd325cp-1 0x1.ebfbe04530c7fp-3 0x1.c6b08cb1743b0p-5 0x1.3b2a1c366fdd9p-7
    0x1.5d88bda0f54e9p-10 0x1.443f61a3a0f70p-13 0x1.ffcbf3139bb6bp-17
""")

# (expm1(r) - r) / r**2 on [-0.3466, 0.3466]; error 2**-59.9
EXP_DOUBLE = _floats("""
    0x1.0000000000000p-1 0x1.5555555555559p-3 0x1.555555555553fp-5 0x1.111111110f6dcp-7
    0x1.6c16c16c1f05bp-10 0x1.a01a01afd2e59p-13 0x1.a01a017bcb8ddp-16 0x1.71ddf88150ba5p-19
    0x1.27e53628ab177p-22 0x1.af5e704d4ded1p-26 0x1.1ee883e513aaap-29
""")

# (2**r - 1 - r log(2)) / r**2 on [-0.5, 0.5]; error 2**-57.7
EXP2_DOUBLE = _floats("""
    0x1.ebfbdff82c5a1p-3 0x1.c6b08d704a046p-5 0x1.3b2ab6fba0792p-7 0x1.5d87fe78c36d8p-10
    0x1.4309130dc557cp-13 0x1.ffcbfbc7eb061p-17 0x1.62bfc9f5dbf13p-20 0x1.b5265292f9864p-24
    0x1.e617b3c6d8f30p-28 0x1.e7c742e920928p-32
""")

# (cosh(r) - 1) / r**2 in r**2 on [0, 0.1201]; error 2**-64.4
COSH_DOUBLE = _floats("""
    0x1.0000000000000p-1 0x1.555555555555cp-5 0x1.6c16c16c13fa3p-10 0x1.a01a01b15e858p-16
    0x1.27e4c53fa844fp-22 0x1.1f94edc635a6fp-29
""")

# (tanh(r) - r) / r**3 in r**2 on [0, 0.03254]; error 2**-60.7
TANH_DOUBLE = _floats("""
    -0x1.5555555555554p-2 0x1.1111111110aabp-3 -0x1.ba1ba1b872c34p-5 0x1.664f46e096c00p-6
    -0x1.226d5906338fep-7 0x1.d653eef53b630p-9 -0x1.6a4e2e4ee863ap-10
""")

# tanh(r) / r in r**2 on [0, 82.81]; error 2**-34.5
TANH_SINGLE = (
    _floats("""
        0x1.ffffffffa6240p-1 0x1.20b14213753d5p-3 0x1.21ce36b1fd597p-8 0x1.61c7a89fa7c40p-15
        0x1.db068ed3ed345p-24 0x1.4008774537072p-35
    """),
    _floats("""
        0x1.0000000000000p+0 0x1.e5adf657681e5p-2 0x1.de357d2937476p-6 0x1.0630e19bc1035p-11
        0x1.5c3c5fea39ed5p-19 0x1.92aafc2a4f5eap-29
    """),
)

# log2(1 + f) / f on [-0.2929, 0.4143]; error 2**-33.2
LOG2_SINGLE = _floats("""
    0x1.71547652efe13p+0 -0x1.7154767bb4e35p-1 0x1.ec709bfed4719p-2 -0x1.715435e2b5e38p-2
    0x1.2777337c69d22p-2 -0x1.ec8d77827ad66p-3 0x1.a615a3e7166f2p-3 -0x1.6eafd2e136283p-3
    0x1.45a4674fb7eb2p-3 -0x1.4183ce11af75ep-3 0x1.3d1e4e3ecccdap-3 -0x1.618b497ec1590p-4
""")

# log2(1 + f) / f on [-0.2929, 0.4143]; error 2**-41.1
LOG2_FOR_POW = _floats("""
    0x1.71547652b89dfp+0 -0x1.715476528d303p-1 0x1.ec709dbd24674p-2 -0x1.715476b47bdbdp-2
    0x1.2776c940967b7p-2 -0x1.ec7061bb42390p-3 0x1.a6154673b2f01p-3 -0x1.715b928c71f9bp-3
    0x1.488d081656f42p-3 -0x1.272b48713cf0cp-3 0x1.087c6dceab924p-3 -0x1.ea0250e367428p-4
    0x1.02508d4c06435p-3 -0x1.f9ddf01cbfa9ep-4 0x1.02ad6fd31da04p-4
""")

# (f - log1p(f)) / f**2 on [-0.2929, 0.4143]; error 2**-27.9
LOG_EXCESS = _floats("""
    0x1.fffff82cc3c62p-2 -0x1.555550480b18fp-2 0x1.000426e8af4dep-2 -0x1.99a3e900096a7p-3
    0x1.542742286d511p-3 -0x1.2272520823edcp-3 0x1.0f39b9e7e7e9fp-3 -0x1.08447b1a9ba60p-3
    0x1.3819c30ed34fap-4
""")

# log1p(t) / t on [0, 1]; error 2**-33.0
LOG1P_SINGLE = _floats("""
    0x1.fffffffefc6cbp-1 -0x1.fffffda6b9073p-2 0x1.5554e129197e4p-2 -0x1.ffee3e3684a83p-3
    0x1.98e3adcbc228dp-3 -0x1.50f4674680f54p-3 0x1.12f9a19ea7a00p-3 -0x1.9eb13c452eafcp-4
    0x1.062c7795ec372p-4 -0x1.ee56efd40d64dp-6 0x1.298f205ed0b9dp-7 -0x1.4fb173110dccdp-10
""")

# (2 atanh(r) - 2r) / r**3 in r**2 on [0, 0.02945]; error 2**-59.1
LOG_DOUBLE = _floats("""
    0x1.5555555555592p-1 0x1.999999997fe22p-2 0x1.24924941ecb8cp-2 0x1.c71c520bdee52p-3
    0x1.74663e99f1985p-3 0x1.39a1bd97c077cp-3 0x1.2f05767228ef3p-3
""")

# (2 atanh(r) - 2r - 2r**3/3) / r**5 in r**2 on [0, 0.02945]; error 2**-66.3
LOG_PRECISE = _floats("""
    0x1.9999999999996p-2 0x1.2492492493033p-2 0x1.c71c71c58091ap-3 0x1.745d183246032p-3
    0x1.3b1362b7d092fp-3 0x1.1120b593ddce6p-3 0x1.de336b3231538p-4 0x1.eb1187e0dc533p-4
""")

# erf(r) / r in r**2 on [0, 16]; error 2**-36.8
ERF_SINGLE = (
    _floats("""
        0x1.20dd75041f615p+0 0x1.9a504fce3f469p-3 0x1.dc1cbda41206cp-5 0x1.4537191b68b31p-8
        0x1.0cfd669ac8638p-11 0x1.6d8e20f5b1ee3p-16 0x1.942856a48872fp-21 0x1.9cf623dc3fa03p-29
    """),
    _floats("""
        0x1.0000000000000p+0 0x1.05930e0374660p-1 0x1.f2e751c784117p-4 0x1.2250b4ad851e2p-6
        0x1.c1a6bb28e3a26p-10 0x1.d3c0717a02a12p-14 0x1.2f49eaa433de2p-18 0x1.3ad08dc6a54e4p-24
    """),
)

# erf(r) / r in r**2 on [0, 0.7656]; error 2**-26.8
ERF_CENTRAL = _floats("""
    0x1.20dd74dae8be8p+0 -0x1.81270b569b2a6p-2 0x1.ce211e7dff1dfp-4 -0x1.b6f38c111e396p-6
    0x1.49ca0a34873f1p-8 -0x1.453ae6542115bp-11
""")

# erfc(7/8 + t)**(1/4) on [0, 3.075]; error 2**-24.1
ERFC_ROOT = _floats("""
    0x1.5d042b24c54fdp-1 -0x1.a81901043d221p-2 -0x1.eab30403d2c03p-7 0x1.a769d8b6864f1p-5
    0x1.7fe214ab600a1p-12 -0x1.ced796c7431b7p-8 0x1.cd5f7938b2ad0p-10 -0x1.0b03f9bd208dap-13
""")

# exp(x**2) erfc(x) on [0.875, 5.95]; error 2**-58.0
ERFCX_FOR_ERF = (
    _floats("""
        0x1.ffffff6c9f73fp-1 0x1.50a9526097edap+0 0x1.b8e7525a6ba38p-1 0x1.4adac0f61cb78p-2
        0x1.1b088029a732dp-4 0x1.be2001a32f9a1p-8 0x1.206b881b44a7ap-26
    """),
    _floats("""
        0x1.0000000000000p+0 0x1.38c36200e738fp+1 0x1.4f243bf1456b5p+1 0x1.9618aa3462b6cp+0
        0x1.2863333ebe408p-1 0x1.f598bc64433dfp-4 0x1.8b66a2afac5d9p-7
    """),
)

# (erf(r) - r) / r in r**2 on [0, 0.7656]; error 2**-55.0
ERF_DOUBLE = _floats("""
    0x1.06eba8214db69p-3 -0x1.812746b0379e4p-2 0x1.ce2f21a042991p-4 -0x1.b82ce3127abaap-6
    0x1.565bcd0bae902p-8 -0x1.c02db35e66677p-11 0x1.f9a30f2edc6a4p-14 -0x1.f4d00cff39430p-17
    0x1.b9c055b02366bp-20 -0x1.5dca522e5d5b3p-23 0x1.e517c5c4f8612p-27 -0x1.dbd1fde849ca9p-31
""")

# exp(x**2) erfc(x) on [0, 10.25]; error 2**-33.5
ERFCX_SINGLE = (
    _floats("""
        0x1.ffffffff4b5fcp-1 0x1.6f499f414181ap+0 0x1.0052dff0d24cbp+0 0x1.9c6fb3f3274a9p-2
        0x1.7cb9eed71cb8fp-4 0x1.48d48bcb55337p-7
    """),
    _floats("""
        0x1.0000000000000p+0 0x1.48138a0acb048p+1 0x1.725b3c227629cp+1 0x1.db5664ecfbac5p+0
        0x1.7213c11c64363p-1 0x1.51685f7e3d336p-3 0x1.236b294856e9ep-6
    """),
)

# (1 + 2x) exp(x**2) erfc(x) - 9/8 on [0, 27.5]; error 2**-56.8
ERFCX_DOUBLE = (
    _floats("""
        -0x1.0000000000000p-3 0x1.bdd8755aaab2cp-2 0x1.128b3f9b91109p+0 0x1.1c2988a9c8313p+0
        0x1.6ab7c84eb1dd2p-1 0x1.3eb5467edf622p-2 0x1.91119441ea9e6p-4 0x1.6a9c0f5d64839p-6
        0x1.c92979f26ab1cp-9 0x1.71b0f9a623d87p-12 0x1.30a347e67278cp-16 0x1.9db4affdcdffap-24
    """),
    _floats("""
        0x1.0000000000000p+0 0x1.beb1b694ae723p+1 0x1.6cd7fd5c3018ep+2 0x1.7104bdfe5c99fp+2
        0x1.016971809480bp+2 0x1.04d04fa7ebf94p+1 0x1.890d49ee9ad4ep-1 0x1.ba6b695eb420dp-3
        0x1.6e847ef85acd8p-5 0x1.acc67b79d7ebfp-8 0x1.4207c479a606fp-11 0x1.de3c567519194p-16
    """),
)

# ndtri(1/2 + q) / q in 0.180625 - q**2 on [0, 0.1806]; error 2**-31.7
NDTRI_SINGLE = (
    _floats("""
        0x1.b18d91e7d01e6p+1 0x1.1cbdf4a90dbd3p+6 0x1.a7804e2d5984fp+8 0x1.5cdf62c054dd2p+9
        0x1.2fa504dc223c5p+7
    """),
    _floats("""
        0x1.0000000000000p+0 0x1.8058e7914b69fp+4 0x1.5e54f1db01247p+7 0x1.9ad339a8ad101p+8
        0x1.a3191c1a1c437p+7
    """),
)

# ndtri(1/2 + q) / q in 0.180625 - q**2 on [0, 0.1806]; error 2**-54.3
NDTRI_DOUBLE = (
    _floats("""
        0x1.b18d91e9eef76p+1 0x1.3383f7e4c283dp+7 0x1.564a1b96a0fd1p+11 0x1.7c2e3268b5f91p+14
        0x1.bbe9f38ec3ac0p+16 0x1.07e73e34e6769p+18 0x1.1d0a5cbe565ddp+18 0x1.accf7ec5eb1abp+16
        0x1.8dd9d5b7f2801p+12
    """),
    _floats("""
        0x1.0000000000000p+0 0x1.833308a5df004p+5 0x1.d1ebdfa06e03ep+9 0x1.1d251d77e5b59p+13
        0x1.794274d8fa58dp+15 0x1.0946164ab96c0p+17 0x1.6ca73ef3ba638p+17 0x1.95e4bf97b57bep+16
        0x1.cba961680ed87p+13
    """),
)

# -ndtri(exp(-(r + 1.6)**2)) on [0, 8.6]; error 2**-34.1
NDTRI_TAIL_SINGLE = (
    _floats("""
        0x1.6c665fdee8622p+0 0x1.b32d0d0499af6p+1 0x1.46c8602c30272p+1 0x1.8b342e0576971p-1
        0x1.77fb22ef084b7p-4 0x1.a34f574875857p-9
    """),
    _floats("""
        0x1.0000000000000p+0 0x1.304fbf2482a58p+0 0x1.d0be0472116bbp-2 0x1.f63e95f7248e9p-5
        0x1.287a2328addf0p-9
    """),
)

# -ndtri(exp(-(r + 1.6)**2)) on [0, 25.7]; error 2**-54.6
NDTRI_TAIL_DOUBLE = (
    _floats("""
        0x1.6c665fde9526bp+0 0x1.3f1f26ba47c13p+2 0x1.be7409d1455cap+2 0x1.4ffc00d31d0b9p+2
        0x1.30c0d9f56046dp+1 0x1.5d4057b017139p-1 0x1.fca0e199b347cp-4 0x1.c8e69881924e6p-7
        0x1.db15d0ae6855dp-11 0x1.02116dce7dbefp-15 0x1.eef63982eae34p-22 0x1.24a6eb7b62aeap-29
    """),
    _floats("""
        0x1.0000000000000p+0 0x1.26d0ce716d7a3p+1 0x1.1ca7984915c54p+1 0x1.2e103e5cfdfcfp+0
        0x1.82b8ce4ae711bp-2 0x1.321d4c4558273p-4 0x1.24e9fee7b6448p-7 0x1.3e9e3de2f3a01p-11
        0x1.645f6f2ed80bfp-16 0x1.5b67fd0757c2fp-22 0x1.9ddf36b96f029p-30
    """),
)

# lgamma(1 + t) / (t (t - 1)) on [0, 7]; error 2**-31.0
LGAMMA_SINGLE = (
    _floats("""
        0x1.2788cfc49d027p-1 0x1.d34e36616617ep-1 0x1.c4696015b78a1p-2 0x1.2439edd9c19d4p-4
        0x1.81f8048d2c93bp-9 0x1.cc4b1d783749ap-18
    """),
    _floats("""
        0x1.0000000000000p+0 0x1.00c82c5ba11e9p+1 0x1.59374e55db48cp+0 0x1.6c5eba8277406p-2
        0x1.130d35202818fp-5 0x1.9a295af70e7d5p-11
    """),
)

# lgamma(1 + t) / (t (t - 1)) on [0, 7]; error 2**-53.5
LGAMMA_DOUBLE = (
    _floats("""
        0x1.2788cfc6fb619p-1 0x1.c99f51026a84ap+0 0x1.1722c8b3917e7p+1 0x1.56d4d33b67040p+0
        0x1.c2f10f9f9f8c3p-2 0x1.3a00f34b35755p-4 0x1.b01d9e44a13e0p-8 0x1.f9f381a954731p-13
        0x1.6687f71c66917p-19 0x1.da0c9297ddb26p-30
    """),
    _floats("""
        0x1.0000000000000p+0 0x1.c2ca5e6cc3e90p+1 0x1.405419be2e431p+2 0x1.d9521d1d35a7bp+1
        0x1.876ecf8f98f0ep+0 0x1.6ce4b50631aa2p-2 0x1.712c7b86e2928p-5 0x1.736b73d38e768p-9
        0x1.38e25aa2898d4p-14 0x1.28140ee12d773p-21
    """),
)

# Stirling's correction at 1/r, over r, in r**2 on [0, 0.01562]; error 2**-32.3
STIRLING_SINGLE = _floats("0x1.5555455ded579p-4 -0x1.6a152eddeca87p-9")

# Stirling's correction at 1/r, over r, in r**2 on [0, 0.01562]; error 2**-61.3
STIRLING_DOUBLE = _floats("""
    0x1.5555555555545p-4 -0x1.6c16c16b2acdfp-9 0x1.a019fa29f0fadp-11 -0x1.380d01e1caf44p-11
    0x1.b68b98918471ep-11 -0x1.ac320c5b649b2p-10
""")

# Stirling's correction at 1/r, over r, on [0, 1]; error 2**-37.2
BINET_SINGLE = (
    _floats("""
        0x1.55555506c5211p-4 0x1.2b83f45871b04p-3 0x1.0c9469cef8f92p-3 0x1.69c6845b217a6p-5
        0x1.3fb2c39ecc3f2p-10
    """),
    _floats("""
        0x1.0000000000000p+0 0x1.c145e15330e31p+0 0x1.9b682a6ba3b97p+0 0x1.2d34d40fcb409p-1
        0x1.e791d22b2a801p-5
    """),
)

# Stirling's correction at 1/r, over r, on [0, 1]; error 2**-57.7
BINET_DOUBLE = (
    _floats("""
        0x1.5555555555577p-4 0x1.e25f36772536dp-2 0x1.6a2b2420985d9p+0 0x1.3854df6ebc2a4p+1
        0x1.492506a0b89d3p+1 0x1.8c1358c9cdd13p+0 0x1.d749cb03c3c86p-2 0x1.21508bdfdb0f0p-5
        0x1.4a0d377b1c983p-13
    """),
    _floats("""
        0x1.0000000000000p+0 0x1.69c768d95c452p+2 0x1.1028e3a0f393fp+4 0x1.d7831ab198cf0p+4
        0x1.f6a2f561b7fcbp+4 0x1.37e9930372f69p+4 0x1.9a9284a087e5fp+2 0x1.aabf321a4ac19p-1
        0x1.b9ee1760f700dp-6
    """),
)

# digamma(1 + t) / (1 + t - root) on [0, 7]; error 2**-29.9
DIGAMMA_SINGLE = (
    _floats("""
        0x1.4018e9a0a5e18p+0 0x1.68cc8649b4374p+0 0x1.cabc9cde3e526p-2 0x1.5b2ab113b3858p-5
        0x1.9e03b6070d867p-11
    """),
    _floats("""
        0x1.0000000000000p+0 0x1.cf8a12ed6eefcp+0 0x1.fd061c0554680p-1 0x1.8fe1dc8bc2a4dp-3
        0x1.8a844bc20cabdp-7 0x1.1e859a754dd88p-13
    """),
)

# digamma(1 + t) / (1 + t - root) on [0, 7]; error 2**-55.6
DIGAMMA_DOUBLE = (
    _floats("""
        0x1.4018e9a62525ep+0 0x1.138279a3c0512p+1 0x1.67096a228a3a9p+0 0x1.c9b9e81d74019p-2
        0x1.319031c5b73ffp-4 0x1.a612254e0644bp-8 0x1.15aa9b15509eep-12 0x1.1ed15cf4b95d1p-18
        0x1.1c2e727cd980cp-26
    """),
    _floats("""
        0x1.0000000000000p+0 0x1.33d5b02b20012p+1 0x1.14f60eec225cbp+1 0x1.ebe0419b205c6p-1
        0x1.d716eabf643eep-3 0x1.edd6aa1c6ddf1p-6 0x1.10955da7f9e23p-9 0x1.1e1712d30194fp-14
        0x1.ca948e4b6bc8cp-21 0x1.3ebcd415b1974p-29
    """),
)

# (-log(r) - r/2 - digamma(1/r)) / r**2 in r**2 on [0, 0.01562]; error 2**-31.7
DIGAMMA_FAR_SINGLE = _floats("0x1.5554e822db45ep-4 -0x1.0e4a3ffd22b4bp-7")

# (-log(r) - r/2 - digamma(1/r)) / r**2 in r**2 on [0, 0.01562]; error 2**-59.9
DIGAMMA_FAR_DOUBLE = _floats("""
    0x1.5555555555339p-4 -0x1.1111110be1601p-7 0x1.04102fffeb5e3p-8 -0x1.11042b501b165p-8
    0x1.eb7d3ec976f59p-8 -0x1.1af678c0a3766p-6
""")

# I0(r) in r**2 on [0, 64]; error 2**-26.7
I0_SINGLE = _floats("""
    0x1.ffffffb3a6b12p-1 0x1.000003c21605bp-2 0x1.ffff92fe76f7ep-7 0x1.c720c09b7487ep-12
    0x1.c6f3b7765d06dp-18 0x1.2414473bf747ap-24 0x1.fc5c546f98a35p-32 0x1.72bb136641876p-39
    0x1.a30d37419f6adp-48 0x1.079c1af7916d5p-54
""")

# I0(r) in r**2 on [0, 64]; error 2**-52.9
I0_DOUBLE = _floats("""
    0x1.0000000000000p+0 0x1.fffffffffffe7p-3 0x1.0000000000162p-6 0x1.c71c71c718c55p-12
    0x1.c71c71c76a520p-18 0x1.23456785f1d96p-24 0x1.02e85c4228d73p-31 0x1.522a3f56328cfp-39
    0x1.522a85815cbb9p-47 0x1.0b2ea69a2d606p-55 0x1.56254daef2f9ep-64 0x1.686aa469f8b3dp-73
    0x1.4ad2f383537aep-82 0x1.974210de0f4a4p-92 0x1.0103a70e811e9p-100
""")

# sqrt(x) exp(-x) I0(x) in 1/x on [0, 0.125]; error 2**-29.6
I0_FAR_SINGLE = _floats("""
    0x1.98845345ba2a4p-2 0x1.98838eaec23c6p-5 0x1.cc4e3b3a44550p-6 0x1.be79c623fad12p-6
    0x1.5cafb16075ccdp-4 -0x1.38fb4faa228c5p-2 0x1.d3e52cbf4622ap+0
""")

# sqrt(x) exp(-x) I0(x) in 1/x on [0, 0.125]; error 2**-53.3
I0_FAR_DOUBLE = _floats("""
    0x1.9884533d43650p-2 0x1.9884533d45294p-5 0x1.cb94dd9a119fdp-6 0x1.debb1b647cb7dp-6
    0x1.6e87e9262715cp-5 0x1.70f94da9a51cfp-4 0x1.5c51d2e3525f1p-2 -0x1.92c76faca1112p+3
    0x1.066662c72b050p+10 -0x1.cd2a76484a8d4p+15 0x1.2e514509331f8p+21 -0x1.2e1c8398cc1a8p+26
    0x1.d3473b93049dep+30 -0x1.1a062f65331d3p+35 0x1.0a88ae4e95e87p+39 -0x1.89cd94beca9f7p+42
    0x1.c3d15b1226688p+45 -0x1.8d7bac9bc8d03p+48 0x1.0693117e9dd97p+51 -0x1.f78489822004dp+52
    0x1.4a8a2495b86bbp+54 -0x1.09ac10a540893p+55 0x1.8a51c2ec45afep+54
""")

# I1(r) / r in r**2 on [0, 64]; error 2**-28.9
I1_SINGLE = _floats("""
    0x1.ffffffee452b1p-2 0x1.000001667f1fep-4 0x1.5555330f600b7p-9 0x1.c71ed0f1e7c0cp-15
    0x1.6c02941f86c71p-21 0x1.8518d35b35af8p-28 0x1.23e114d9d4be2p-35 0x1.6c4d292ccac05p-43
    0x1.940c1b470dd82p-52 0x1.95e4d9548445ep-59
""")

# I1(r) / r in r**2 on [0, 64]; error 2**-55.2
I1_DOUBLE = _floats("""
    0x1.0000000000000p-1 0x1.ffffffffffff9p-5 0x1.5555555555600p-9 0x1.c71c71c71adaep-15
    0x1.6c16c16c3580bp-21 0x1.845c8a0a2be1bp-28 0x1.27e4fb9eea8c8p-35 0x1.522a40f935466p-43
    0x1.2c97812808162p-51 0x1.ab7eead04a718p-60 0x1.f19f21c85a00ep-69 0x1.e0e1dc9b7a3cfp-78
    0x1.959f3f55b69a7p-87 0x1.d9ff4b76fc41bp-97 0x1.0ce375b721d67p-105
""")

# sqrt(x) exp(-x) I1(x) in 1/x on [0, 0.125]; error 2**-29.4
I1_FAR_SINGLE = _floats("""
    0x1.988453335c1a9p-2 -0x1.326305814d374p-3 -0x1.7f669347d7c99p-5 -0x1.3cb1b870327b4p-5
    -0x1.a78e87098df79p-4 0x1.59bf62208658cp-2 -0x1.09bf173b0ab4dp+1
""")

# sqrt(x) exp(-x) I1(x) in 1/x on [0, 0.125]; error 2**-53.4
I1_FAR_DOUBLE = _floats("""
    0x1.9884533d43651p-2 -0x1.32633e6df2fc6p-3 -0x1.7efc0e0465b01p-5 -0x1.4f1c8fecc310ep-5
    -0x1.d7429fdeed5edp-5 -0x1.c2bc06ce128d6p-4 -0x1.9dd27f02db71ep-2 0x1.cfc2a7a447fcdp+3
    -0x1.272103bce82d9p+10 0x1.feae7118f1bd6p+15 -0x1.4b08aeae5e74cp+21 0x1.47f4ee46edf04p+26
    -0x1.f7bcb8370fe96p+30 0x1.2e47a28252cadp+35 -0x1.1c47b1b296d42p+39 0x1.a23e628d1fe8ep+42
    -0x1.de123b5ba4ba3p+45 0x1.a32f21c3fcf3ep+48 -0x1.141575425358ep+51 0x1.07fedfd318cfbp+53
    -0x1.59bfe604cedcfp+54 0x1.1544715f7d77dp+55 -0x1.9aab5910a8265p+54
""")

# erfinv(x) / x in -log2(1 - x**2) on [0, 23]; error 2**-29.1
ERFINV_SINGLE = (
    _floats("""
        0x1.c5bf890e29508p-1 0x1.bc250c2d4e9d3p-3 0x1.ed04fb4d199e8p-6 0x1.7147ccef4f886p-9
        0x1.6931d2f7f857ap-13 0x1.7d3b8c3335acap-18 0x1.4924d8120809dp-27
    """),
    _floats("""
        0x1.0000000000000p+0 0x1.030b5f8238846p-4 0x1.09b310d2af772p-6 0x1.783abdec95b1dp-11
        0x1.b034297270f00p-15 0x1.e9830e506e069p-22
    """),
)

# log2(1 + f) / f on [-0.2929, 0.4143]; error 2**-25.2
ERFINV_LOG2 = _floats("""
    0x1.715475b2a2770p+0 -0x1.71547083397c3p-1 0x1.ec73d78a8f19bp-2 -0x1.715c4b2698189p-2
    0x1.26d369955f33ap-2 -0x1.e95c800e29838p-3 0x1.b9cc2f5ceaee2p-3 -0x1.a879386b20ff9p-3
    0x1.01a7f26b350f9p-3
""")

# dawsn(r) / r in r**2 on [0, 1.801e+16]; error 2**-29.7
DAWSN_SINGLE = (
    _floats("""
        0x1.fffffff5f27acp-1 0x1.3eb08ff13ae04p-4 0x1.5f71f9039341ep-5 0x1.829beac00884cp-8
        0x1.b9a76169ee4e7p-11 0x1.833d8ecf1cccap-14 0x1.ff6d4e6036b5ep-18 0x1.a3bfdecb56be8p-21
        0x1.9abb816a3b3e0p-27 0x1.247c9cfc208d8p-28
    """),
    _floats("""
        0x1.0000000000000p+0 0x1.7d2b64e7cb776p-1 0x1.17173b6fc4fc8p-2 0x1.0b4eafd3ff5d4p-4
        0x1.77bbb3da370adp-7 0x1.9a1cef53ce621p-10 0x1.72228d56eecd7p-13 0x1.e45438b5de87fp-17
        0x1.9f6702504a001p-20 0x1.519c374ff32e5p-26 0x1.247c9d01db17fp-27
    """),
)

# dawsn(r) / r in r**2 on [0, 1.801e+16]; error 2**-53.7
DAWSN_DOUBLE = (
    _floats("""
        0x1.0000000000000p+0 0x1.037a70fde29ddp-4 0x1.66d1cb8d1e1cep-5 0x1.672c9a2eda418p-8
        0x1.bece9cb33edd0p-11 0x1.8634a3ba666afp-14 0x1.2eda78ec93332p-17 0x1.8fc1ce4fcb616p-21
        0x1.ce40c4e76b28bp-25 0x1.d6fa6422ce6f3p-29 0x1.a97b7e428ad75p-33 0x1.589597c28e5f6p-37
        0x1.e5c1d94517000p-42 0x1.4fb00141d1d1bp-46 0x1.2b919e52c7bb7p-51 0x1.00b697fc23c26p-55
        0x1.e2eaf90f19019p-64 0x1.e8a7541f56ffap-66
    """),
    _floats("""
        0x1.0000000000000p+0 0x1.75c4a37511a74p-1 0x1.0e24acfcaa82bp-2 0x1.0188dd9411199p-4
        0x1.6bfbbe949743ep-7 0x1.9653355899bc5p-10 0x1.74be7e3f2d9e8p-13 0x1.209b811795dbcp-16
        0x1.806df13989244p-20 0x1.be884b0d7808ep-24 0x1.c8eda7a09b3dcp-28 0x1.9e2e4caa10e12p-32
        0x1.50a39ab95331fp-36 0x1.daef1fee87381p-41 0x1.4ac06900e86afp-45 0x1.237f984443ab2p-50
        0x1.001f52c89f819p-54 0x1.a5d60e8b2de01p-63 0x1.e8a7541f56ffap-65
    """),
)

# (Ei(x) - log(abs(x)/root)) / (x - root) on [-0.5, 4]; error 2**-28.3
EXPI_SINGLE = _floats("""
    0x1.19f5e1b32b3bbp+0 0x1.16c3bebe53146p-2 0x1.e8e548ff2b88bp-5 0x1.6aca031493119p-7
    0x1.cc836adc69ff0p-10 0x1.fb73231185afcp-13 0x1.01589e4d409d3p-15 0x1.3828a7692932ap-19
    0x1.6d29e45901d00p-21 -0x1.b680fa4fb810ap-25 0x1.6ab8e280902edp-27
""")

# (Ei(x) - log(abs(x)/root)) / (x - root) on [-0.5, 4]; error 2**-52.9
EXPI_DOUBLE = _floats("""
    0x1.19f5e1b267e52p+0 0x1.16c3c088da9d0p-2 0x1.e8e54953026dbp-5 0x1.6ac79f8da013bp-7
    0x1.cc95ebc597894p-10 0x1.fc8806ba89da9p-13 0x1.efa842df2ebbfp-16 0x1.aff095e64f714p-19
    0x1.5424ae4888931p-22 0x1.e86fdc81f371fp-26 0x1.42149c4f859c8p-29 0x1.8a229a1a35d5ap-33
    0x1.b2b05c15570cbp-37 0x1.0dce5b8782c10p-40 0x1.746c49fc36d21p-46 0x1.3476b00da9aa3p-47
    -0x1.f569111551da0p-52 0x1.90afdc8106e52p-55
""")

# exp(-x) Ei(x) in x - 4 on [0, 106]; error 2**-30.4
EXPI_ABOVE_SINGLE = (
    _floats("""
        0x1.702e66d0277ccp-2 0x1.9f3f270498789p-4 0x1.a5f2b24ba67fbp-6 0x1.2524ae4494836p-8
        0x1.fe042c303505ap-12 0x1.0545ce8ba957dp-14 0x1.d681400763fa5p-19 0x1.3bc2baed74452p-22
        0x1.5f3d6ee2b9233p-26
    """),
    _floats("""
        0x1.0000000000000p+0 0x1.2c5d2dbc72fa0p-1 0x1.7ac28377e4a83p-3 0x1.3518d0ccff965p-5
        0x1.846c38227a6d7p-8 0x1.5e45c08e46a20p-11 0x1.30664f1650a98p-14 0x1.250d58f52dabap-18
        0x1.7d9f308afeb02p-22 0x1.5f3d63ef548ddp-26
    """),
)

# exp(-x) Ei(x) in x - 4 on [0, 716]; error 2**-53.5
EXPI_ABOVE_DOUBLE = (
    _floats("""
        0x1.702e66cbf108fp-2 0x1.920ddf911d273p-3 0x1.bc86e108af783p-5 0x1.8c02cc0706be1p-7
        0x1.eb5d426d8ca85p-10 0x1.fc062e7924e37p-13 0x1.aee83c1389cb6p-16 0x1.36d83443b353ep-19
        0x1.86c6370b37cfcp-23 0x1.a692e51f7e9c0p-27 0x1.a114e9295ff2cp-31 0x1.58e444679ee05p-35
        0x1.1295942102c7ep-39 0x1.7678c3863a916p-44 0x1.6c40acfbf3259p-49 0x1.62b7f44232057p-53
        -0x1.9a5f981f01bcap-65 0x1.8b82ed61122ffp-63
    """),
    _floats("""
        0x1.0000000000000p+0 0x1.b38db9992e1b4p-1 0x1.60f542f4488dcp-2 0x1.71dbaec035287p-4
        0x1.1b41ebcd66f1ep-6 0x1.53896c75e7c1fp-9 0x1.4bd3f8d5e9831p-12 0x1.1077af4d5dfa1p-15
        0x1.7e7717533e905p-19 0x1.d476d810a4fc0p-23 0x1.f37a1c73224b8p-27 0x1.e0b763c7f14a6p-31
        0x1.8ba8fbb3f1ed9p-35 0x1.355b6b9e3abbbp-39 0x1.97ec73a61aa30p-44 0x1.aecaf335ea1d9p-49
        0x1.6208219a4360cp-53 0x1.0efc3886e1cfdp-61 0x1.8b82ed61122e1p-63
    """),
)

# -exp(t) Ei(-t) on [0.5, 110]; error 2**-30.4
EXPI_BELOW_SINGLE = (
    _floats("""
        0x1.0539d178a15b5p+2 0x1.c11f189eeb724p+5 0x1.2d9c51a9e7d55p+7 0x1.ec420e7e2ac6ap+6
        0x1.13125934f2e53p+5 0x1.6d2bfaca0c7e6p+1
    """),
    _floats("""
        0x1.0000000000000p+0 0x1.cab9aa289a1c5p+4 0x1.2c92b38391da7p+7 0x1.f00eca94bdf1fp+7
        0x1.3531295093fc5p+7 0x1.29e51555adc0fp+5 0x1.6d2bfb17053d0p+1
    """),
)

# -exp(t) Ei(-t) on [0.5, 750]; error 2**-52.7
EXPI_BELOW_DOUBLE = (
    _floats("""
        0x1.5343395159b94p+2 0x1.4c18331ea407fp+8 0x1.33f414636011dp+12 0x1.b8302549bca2cp+14
        0x1.29a209242d6fcp+16 0x1.a957bc35e5803p+16 0x1.5702c17842e48p+16 0x1.446e6dda492fdp+15
        0x1.6e2b154b66a86p+13 0x1.eaea5bfaaf0e4p+10 0x1.79823fe1634a0p+7 0x1.2f6952de4cc96p+3
        0x1.8654d2d8a8070p-3
    """),
    _floats("""
        0x1.0000000000000p+0 0x1.9f4cf654c15f0p+6 0x1.1d551d95e3ab5p+11 0x1.255e258a6edb1p+14
        0x1.1babfad005cffp+16 0x1.2326a9a07a8edp+17 0x1.54c9aa86e74a9p+17 0x1.db2b184ca7837p+16
        0x1.9432f1daf8963p+15 0x1.a672147aabbf9p+13 0x1.0bf034a2717f9p+11 0x1.8c173fda91ee3p+7
        0x1.3582a629af697p+3 0x1.8654d2d8a8071p-3
    """),
)

# (Li2(1 - exp(-r)) + r**2/4 - r) / r**3 in r**2 on [0, 4.326]; error 2**-33.2
SPENCE_SINGLE = _floats("""
    0x1.c71c709cacccbp-6 -0x1.23446c0fd66f0p-12 0x1.3cc2b4a05abffp-18 -0x1.8235b6af3d184p-24
    0x1.91e04df7a17e5p-30
""")

# (Li2(1 - exp(-r)) + r**2/4 - r) / r**3 in r**2 on [0, 4.326]; error 2**-58.1
SPENCE_DOUBLE = _floats("""
    0x1.c71c71c71c716p-6 -0x1.23456789aa9d7p-12 0x1.3d079fb5c20e2p-18 -0x1.8a86a40bdb780p-24
    0x1.04d7e193b75a1p-29 -0x1.6586a9bc1cf54p-35 0x1.f5d6b6bed7b85p-41 -0x1.636715762ae1ep-46
    0x1.dc64a3a5234bap-52 -0x1.c44dc50318526p-58
""")

# -log(1 - y) / y on [0, 0.125]; error 2**-29.9
SPENCE_LOG_SINGLE = _floats("""
    0x1.0000030d297cdp+0 0x1.fffab3324b811p-2 0x1.5613a780c71c2p-2 0x1.e8fcc97bd1123p-3
    0x1.1afd8c9ba1269p-2
""")

# -log(1 - y) / y on [0, 0.125]; error 2**-56.4
SPENCE_LOG_DOUBLE = _floats("""
    0x1.0000000000002p+0 0x1.ffffffffff05cp-2 0x1.55555555f12e3p-2 0x1.ffffff9f4e5f0p-3
    0x1.9999aaff4bacap-3 0x1.55535ed731e67p-3 0x1.24b744c88628cp-3 0x1.fc67a2c38f8a9p-4
    0x1.e43c829c77d92p-4 0x1.07d9b80c9c9cbp-4 0x1.7e836a161a959p-3
""")

# Li2(y) / y on [0, 0.125]; error 2**-33.5
SPENCE_DILOG_SINGLE = _floats("""
    0x1.0000007b576c1p+0 0x1.fffe52548b446p-3 0x1.c79569b4cb844p-4 0x1.f14bb212c2535p-5
    0x1.ac9b45a94242fp-5
""")

# Li2(y) / y on [0, 0.125]; error 2**-57.5
SPENCE_DILOG_DOUBLE = _floats("""
    0x1.ffffffffffff6p-1 0x1.0000000001ef5p-2 0x1.c71c71c3155f2p-4 0x1.0000010948672p-4
    0x1.47adc63b9297ap-5 0x1.c72aaa76ee28cp-6 0x1.4d8bd3ee20f12p-6 0x1.07b130a29ad72p-6
    0x1.3d1ce477b178ap-7 0x1.28a003a8b8157p-6
""")

# S(x) / x**3 in x**4 on [0, 2.441]; error 2**-31.0
FRESNEL_S_SINGLE = _floats("""
    0x1.0c152380b54c9p-1 -0x1.79fb332a65525p-4 0x1.dacac81b8811dp-8 -0x1.4738ed892f61bp-12
    0x1.19f45c2682707p-17 -0x1.2fd8120a026dbp-23
""")

# S(x) / x**3 in x**4 on [0, 2.441]; error 2**-52.8
FRESNEL_S_DOUBLE = _floats("""
    0x1.0c152382d7365p-1 -0x1.79fb3502b221bp-4 0x1.dacb4f39384a1p-8 -0x1.474740f409587p-12
    0x1.1b57c010ff9c9p-17 -0x1.5004f9dd389dep-23 0x1.21bb460c87ebfp-29 -0x1.7a9109d8a91ecp-36
    0x1.6b2ef3c22b9bdp-43
""")

# C(x) / x**1 in x**4 on [0, 2.441]; error 2**-28.6
FRESNEL_C_SINGLE = _floats("""
    0x1.ffffffeb84cf0p-1 -0x1.f952d8584ed80p-3 0x1.cdc958ba02ef3p-6 -0x1.a495648bf0330p-10
    0x1.c27cb00ed7bd7p-15 -0x1.1e3569b6bcb79p-20
""")

# C(x) / x**1 in x**4 on [0, 2.441]; error 2**-55.1
FRESNEL_C_DOUBLE = _floats("""
    0x1.0000000000000p+0 -0x1.f952e0f96d62cp-3 0x1.cdca8f1f7bc16p-6 -0x1.a4b5e2536891bp-10
    0x1.c59b516f311fep-15 -0x1.42260dad3d698p-20 0x1.43ba779b649a8p-26 -0x1.e44098e5a4e32p-33
    0x1.174971212109dp-39 -0x1.df622f41cd31cp-47
""")

# Fresnel's f(x) on [1.25, 1.153e+18]; error 2**-32.1
FRESNEL_F_SINGLE = (
    _floats("""
        0x1.c76a2825557d6p-2 0x1.c95636359e862p-1 -0x1.3caa9ea0e83cdp-3 0x1.07324ace15ad6p+0
        -0x1.1a621658d87a3p-2 0x1.d50ce506bb219p-3
    """),
    _floats("""
        0x1.0000000000000p+0 0x1.1aacf5812f568p+0 0x1.8454098c9a27ap+1 -0x1.f2bfc72f6c8c8p-2
        0x1.9d70cad4e6407p+1 -0x1.bb917674a257dp-1 0x1.70642d95ede10p-1
    """),
)

# Fresnel's f(x) on [1.25, 1.153e+18]; error 2**-53.0
FRESNEL_F_DOUBLE = (
    _floats("""
        0x1.00e4f93ec9c57p-1 0x1.e7cc77b372ce5p-1 0x1.cf9cb53688d0ep-1 0x1.ae3871a17b6bep-1
        0x1.5481f08c3b664p-1 0x1.8152b6e1bb43cp-3 0x1.3919a6e9389b9p-2 -0x1.ebde8bf47b499p-6
        0x1.2436991eef445p-4 -0x1.26d3f74bc62a7p-7 0x1.4a25f08a48624p-8
    """),
    _floats("""
        0x1.0000000000000p+0 0x1.f0dcccbd924fep+0 0x1.9b760aab959c2p+1 0x1.8f295aab6cd8cp+1
        0x1.4e44ed98749eep+1 0x1.14266344e4ec7p+1 0x1.2a3bedc22f607p-1 0x1.ee479605d7862p-1
        -0x1.8250313ca588ep-4 0x1.cb01edf5ef0e1p-3 -0x1.cf1d5ec24b928p-6 0x1.034c3c0b10c4cp-6
    """),
)

# Fresnel's g(x) on [1.25, 1.153e+18]; error 2**-26.9
FRESNEL_G_SINGLE = (
    _floats("0x1.393bd4d4f539ep-1 -0x1.a2532b40690cbp-3 0x1.95713dfcd5bd5p-3"),
    _floats("""
        0x1.0000000000000p+0 0x1.af81906567a22p+1 -0x1.72ab6f3752692p-1 0x1.8fc46e91d263dp+2
        -0x1.0547b3325eb28p+1 0x1.f47b8f38deb41p+0
    """),
)

# Fresnel's g(x) on [1.25, 1.153e+18]; error 2**-55.6
FRESNEL_G_DOUBLE = (
    _floats("""
        0x1.fcfeafb607ef8p-2 0x1.205b8eb2cc86fp-2 0x1.257612e116d57p-3 0x1.5d8db728cc2a5p-2
        -0x1.7531df86ccae9p-4 0x1.417c72385f185p-3 -0x1.720952999f867p-5 0x1.c4b9dddc8ec52p-6
        -0x1.2a928a12eb32ep-8 0x1.5d4d9fe773f0cp-10
    """),
    _floats("""
        0x1.0000000000000p+0 0x1.3f5b25eac854fp+1 0x1.054c965a46ebdp+2 0x1.cec838f3e7a6ep+1
        0x1.45b5488172680p+2 0x1.74f055aa557a7p-1 0x1.e46ca76e47bc2p+1 -0x1.ef71a8cd7e3a0p-1
        0x1.91bc59e42ea7cp+0 -0x1.c883adfa8c660p-2 0x1.1743a1f52312cp-2 -0x1.7059555dde5cap-5
        0x1.aeef81eb87bd5p-7
    """),
)

# (zeta(s) - 1) 2**s (s - 1) / (s + 1) on [0, 64]; error 2**-56.2
ZETA_EXCESS = (
    _floats("""
        0x1.8000000000000p+0 0x1.58fd7f12e9310p-1 0x1.0c36f53fa8a3ep-3 0x1.d59f2c0c8cb64p-7
        0x1.06a01441e9a51p-10 0x1.ae35c460d709bp-15 0x1.1f3303fe8cd76p-19 0x1.1dcb1c026ce3ap-24
        0x1.8190a64a2768dp-30 0x1.de1cca16c0054p-36 0x1.f0c52f73d7c5dp-44
    """),
    _floats("""
        0x1.0000000000000p+0 0x1.24b808e1b7f27p+0 0x1.45a4cf4f4b228p-3 0x1.0fc91627cad65p-6
        0x1.1912befad00cdp-10 0x1.ea496e77a2b65p-15 0x1.23139c4bd2349p-19 0x1.34e377f50ad38p-24
        0x1.8689b2391d578p-30 0x1.e7571916455c0p-36 0x1.ebb4c354e0324p-44
    """),
)

# gamma(1 + t) / (pi (2 pi)**t) over ((1 + t) / (2 pi e))**(t + 1/2) on [0, 300]; error 2**-54.2
ZETA_GAMMA = (
    _floats("""
        0x1.50c3e73ded9ebp+0 0x1.77158909e071ap+2 0x1.698b4a15f7027p+3 0x1.8bdbf128cdde8p+3
        0x1.0ed59f358f06ap+3 0x1.dd86805631b43p+1 0x1.0b0f2ea244494p+0 0x1.5e1fe8c568e85p-3
        0x1.a20eb502bd469p-7
    """),
    _floats("""
        0x1.0000000000000p+0 0x1.22121f8eda929p+2 0x1.1b9ef291d4376p+3 0x1.3a3739b04d83ap+3
        0x1.b22c63b809a13p+2 0x1.81ed968f53018p+1 0x1.b2c2bc741ea4dp-1 0x1.1ed582c7c61a3p-3
        0x1.58a14e8a6b89fp-7
    """),
)

EXP_FAST = {
    # (expm1(r) - r) / r**2 on [-0.3466, 0.3466]; error 2**-26.2
    "float32": _floats("""
        0x1.fffffec2ee376p-2 0x1.5554b03368411p-3 0x1.5556737e7abb5p-5 0x1.12277269f4683p-7
        0x1.6bec175331052p-10
    """),
    # (expm1(r) - r) / r**2 on [-0.3466, 0.3466]; error 2**-54.7
    "float64": _floats("""
        0x1.0000000000005p-1 0x1.5555555555539p-3 0x1.55555555522bap-5 0x1.1111111118f82p-7
        0x1.6c16c17edad78p-10 0x1.a01a017523b71p-13 0x1.a019a77205ff2p-16 0x1.71de87e5ab77dp-19
        0x1.28a1dd10ad4a4p-22 0x1.ae6bd9c9677fdp-26
    """),
}

EXP2_FAST = {
    # (2**r - 1) / r on [-0.5, 0.5]; error 2**-28.9
    "float32": _floats("""
        0x1.62e430af213ffp-1 0x1.ebfbdc3c2fa0ap-3 0x1.c6aee8920b790p-5 0x1.3b2d4ceab3145p-7
        0x1.5f3e51b4de0a1p-10 0x1.41fbc29946890p-13
    """),
    # (2**r - 1) / r on [-0.5, 0.5]; error 2**-55.0
    "float64": _floats("""
        0x1.62e42fefa39efp-1 0x1.ebfbdff82c5a4p-3 0x1.c6b08d7049fe8p-5 0x1.3b2ab6fba011bp-7
        0x1.5d87fe78cd706p-10 0x1.4309130ed8836p-13 0x1.ffcbfba971c4cp-17 0x1.62bfc79e06b2dp-20
        0x1.b5267cfd9935dp-24 0x1.e61b4e559da9fp-28 0x1.e79b8cce3e978p-32
    """),
}

SINH_FAST = {
    # (sinh(r) - r) / r**3 in r**2 on [0, 0.1201]; error 2**-26.2
    "float32": _floats("0x1.5554b001f387ap-3 0x1.122792422c01cp-7"),
    # (sinh(r) - r) / r**3 in r**2 on [0, 0.1201]; error 2**-60.5
    "float64": _floats("""
        0x1.5555555555559p-3 0x1.111111110f6cfp-7 0x1.a01a01afd86b6p-13 0x1.71ddf8735ad88p-19
        0x1.af5e887e94a0fp-26
    """),
}

COSH_FAST = {
    # (cosh(r) - 1) / r**2 in r**2 on [0, 0.1201]; error 2**-34.3
    "float32": _floats("0x1.00000042e4002p-1 0x1.555480a2f11d5p-5 0x1.6d96317a1700ap-10"),
    # (cosh(r) - 1) / r**2 in r**2 on [0, 0.1201]; error 2**-56.7
    "float64": _floats("""
        0x1.000000000000bp-1 0x1.55555555500c0p-5 0x1.6c16c185869bfp-10 0x1.a01996ebd1b63p-16
        0x1.28aff9b85bf1ap-22
    """),
}

TANH_FAST = {
    # (tanh(r) - r) / r**3 in r**2 on [0, 0.03003]; error 2**-24.1
    "float32": _floats("-0x1.554fee3acdfbcp-2 0x1.0c81836c59102p-3"),
    # (tanh(r) - r) / r**3 in r**2 on [0, 0.03003]; error 2**-57.5
    "float64": _floats("""
        -0x1.55555555554bdp-2 0x1.11111110e0bcfp-3 -0x1.ba1ba1171b62fp-5 0x1.664eca054d2acp-6
        -0x1.223c7f0f3ba44p-7 0x1.c385d3896bc55p-9
    """),
}

LOG_FAST = {
    # (2 atanh(r) - 2r) / r**3 in r**2 on [0, 0.02945]; error 2**-30.2
    "float32": _floats("0x1.55557a1528ed7p-1 0x1.995ec6431eacap-2 0x1.31e1f646e904cp-2"),
    # (2 atanh(r) - 2r) / r**3 in r**2 on [0, 0.02945]; error 2**-59.1
    "float64": _floats("""
        0x1.5555555555592p-1 0x1.999999997fe22p-2 0x1.24924941ecb8cp-2 0x1.c71c520bdee52p-3
        0x1.74663e99f1985p-3 0x1.39a1bd97c077cp-3 0x1.2f05767228ef3p-3
    """),
}

LOG1P_FAST = {
    # (2 atanh(r) - 2r) / r**3 in r**2 on [0, 0.1111]; error 2**-27.7
    "float32": _floats("""
        0x1.55550150ee773p-1 0x1.99d2088b810bfp-2 0x1.1ebd0a7642995p-2 0x1.1ed7c7fa0cdf2p-2
    """),
    # (2 atanh(r) - 2r) / r**3 in r**2 on [0, 0.1111]; error 2**-58.5
    "float64": _floats("""
        0x1.5555555555535p-1 0x1.99999999a06bdp-2 0x1.24924920912b3p-2 0x1.c71c7419fcc9dp-3
        0x1.745cb45ad4336p-3 0x1.3b1dd397bfbc3p-3 0x1.10682fce2c48fp-3 0x1.efd17f8b0c931p-4
        0x1.55cf8f2c6630dp-4 0x1.5c5bf417be8e7p-3
    """),
}

SIN_FAST = {
    # (sin(r) - r) / r**3 in r**2 on [0, 2.471]; error 2**-27.3
    "float32": _floats("""
        -0x1.55554bb8eabdbp-3 0x1.110ed0d47963ep-7 -0x1.9f6f78dc112f6p-13 0x1.5db6194e59d3cp-19
    """),
    # (sin(r) - r) / r**3 in r**2 on [0, 2.471]; error 2**-56.8
    "float64": _floats("""
        -0x1.5555555555555p-3 0x1.11111111110c0p-7 -0x1.a01a01a0147ecp-13 0x1.71de3a5282086p-19
        -0x1.ae6454c8a4983p-26 0x1.6123ca774b3b8p-33 -0x1.ae42ee530619bp-41 0x1.88248e6a2611bp-49
    """),
}

TAN_FAST = {
    # (tan(r) - r) / r**3 in r**2 on [0, 0.6178]; error 2**-25.7
    "float32": _floats("""
        0x1.5554dd965c08ap-2 0x1.112dff2a366ddp-3 0x1.b5825f1466a3fp-5 0x1.90865feeec8e8p-6
        0x1.9584894e725dcp-9 0x1.340e0fd47cd83p-7
    """),
    # (tan(r) - r) / r**3 in r**2 on [0, 0.6178]; error 2**-55.6
    "float64": _floats("""
        0x1.55555555554efp-2 0x1.11111111185b2p-3 0x1.ba1ba1b449cdfp-5 0x1.664f49aea903ep-6
        0x1.226e11abf57d5p-7 0x1.d6d94c32aa1a9p-9 0x1.7d5a343ac33a9p-10 0x1.380442600d0b8p-11
        0x1.d1fe5dac1b9f5p-13 0x1.1f14a1a324425p-13 -0x1.c358e370e007ep-16 0x1.792fa4e5dc66cp-14
        -0x1.7a9cf063be64ap-15 0x1.5f11e9127893bp-16
    """),
}

SINC_FAST = {
    # (sinc(r) - 1) / r**2 in r**2 on [0, 0.25]; error 2**-27.3
    "float32": _floats("""
        -0x1.a51a5a5ccc730p+0 0x1.9f994b0f88b2dp-1 -0x1.8609478332f6ep-3 0x1.95185531cac54p-6
    """),
    # (sinc(r) - 1) / r**2 in r**2 on [0, 0.25]; error 2**-54.7
    "float64": _floats("""
        -0x1.a51a6625307d3p+0 0x1.9f9cb402bc3f2p-1 -0x1.86a8e47208962p-3 0x1.ac6805cbdb2adp-6
        -0x1.3381696ce1062p-9 0x1.374695b3fea00p-13 -0x1.d3e3360cb14ccp-18 0x1.070f4a3519a28p-22
    """),
}

ASIN_FAST = {
    # (asin(r) - r) / r**3 in r**2 on [0, 0.25]; error 2**-27.6
    "float32": _floats("""
        0x1.5555c881da5b9p-3 0x1.3301e4bc70f9fp-4 0x1.747e42e9152fbp-5 0x1.8c28804aba349p-6
        0x1.596cf0178c994p-5
    """),
    # (asin(r) - r) / r**3 in r**2 on [0, 0.25]; error 2**-55.8
    "float64": _floats("""
        0x1.5555555555390p-3 0x1.333333336e7cdp-4 0x1.6db6db427c427p-5 0x1.f1c72c388338bp-6
        0x1.6e89f44887588p-6 0x1.1c6be147b2a70p-6 0x1.c6fdc70c45311p-7 0x1.8ec2e351ad2b7p-7
        0x1.abcff35b561e0p-8 0x1.3ff467f1f8fe0p-6 -0x1.09d2f00352e05p-6 0x1.056d660dae974p-5
    """),
}

ATAN_FAST = {
    # (atan(r) - r) / r**3 in r**2 on [0, 1]; error 2**-25.8
    "float32": _floats("""
        -0x1.5554dc275b8d9p-2 0x1.9978f467b2451p-3 -0x1.230ae154fc6cap-3 0x1.b4e1540f26361p-4
        -0x1.3557071ad0360p-4 0x1.61fe8ace172c6p-5 -0x1.0c2cde50feeeep-6 0x1.7ed3ab11a638dp-9
    """),
    # (atan(r) - r) / r**3 in r**2 on [0, 1]; error 2**-54.9
    "float64": _floats("""
        -0x1.5555555555526p-2 0x1.9999999995554p-3 -0x1.249249237e4b8p-3 0x1.c71c717f9cbedp-4
        -0x1.745d11ab74464p-4 0x1.3b13667b44712p-4 -0x1.110e50438bdcap-4 0x1.e1bb9cbc63199p-5
        -0x1.ae5e4ab49b829p-5 0x1.82da57fc52353p-5 -0x1.59a2c271119d0p-5 0x1.2c2bf5a71a6b2p-5
        -0x1.e9f2bf2acf1b8p-6 0x1.683422eb51f5ap-6 -0x1.c780084776012p-7 0x1.d7a3783483b75p-8
        -0x1.7a23dc29d1058p-9 0x1.b3dccdf1dbbf5p-11 -0x1.3f1ce096cc2e3p-13 0x1.bbc5b0ed987eep-17
    """),
}

ERFCX_FAST = {
    # (1 + 2x) exp(x**2) erfc(x) - 9/8 on [0, 10.25]; error 2**-28.5
    "float32": (
        _floats("""
            -0x1.00000058ec843p-3 0x1.24694d9fe6602p-1 0x1.0e4d1dc3b3bfdp-1 0x1.bd9b93ca196abp-3
            0x1.42e6343a9d20dp-5 0x1.dd9bdaa37a9b2p-13
        """),
        _floats("""
            0x1.0000000000000p+0 0x1.33b7aa0da43eap+1 0x1.3e2bf5f2d2d03p+1 0x1.6781488e9f5d2p+0
            0x1.c686003c1daf5p-2 0x1.136bcf5f38aeep-4
        """),
    ),
    # (1 + 2x) exp(x**2) erfc(x) - 9/8 on [0, 27.5]; error 2**-56.8
    "float64": (
        _floats("""
            -0x1.0000000000000p-3 0x1.bdd8755aaab2cp-2 0x1.128b3f9b91109p+0 0x1.1c2988a9c8313p+0
            0x1.6ab7c84eb1dd2p-1 0x1.3eb5467edf622p-2 0x1.91119441ea9e6p-4 0x1.6a9c0f5d64839p-6
            0x1.c92979f26ab1cp-9 0x1.71b0f9a623d87p-12 0x1.30a347e67278cp-16 0x1.9db4affdcdffap-24
        """),
        _floats("""
            0x1.0000000000000p+0 0x1.beb1b694ae723p+1 0x1.6cd7fd5c3018ep+2 0x1.7104bdfe5c99fp+2
            0x1.016971809480bp+2 0x1.04d04fa7ebf94p+1 0x1.890d49ee9ad4ep-1 0x1.ba6b695eb420dp-3
            0x1.6e847ef85acd8p-5 0x1.acc67b79d7ebfp-8 0x1.4207c479a606fp-11 0x1.de3c567519194p-16
        """),
    ),
}
