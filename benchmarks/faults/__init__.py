"""Plants faults in ports of six pretrained models, for `drift` and `diverge` to find.

`python -m benchmarks.faults --help` lists the options. It needs `jaxops[pretrained]` and Optax.
To study one case:

    case = drift_cases("distilgpt2", "float16", "training")["no master weights"]
    jaxops.drift(case.function)(*case.args)

    case = diverge_cases("minilm", "bfloat16")["sound"]
    jaxops.diverge(case.golden, case.function)(*case.args)
"""

from benchmarks.faults.diverge import diverge_cases
from benchmarks.faults.drift import drift_cases

__all__ = ["diverge_cases", "drift_cases"]
