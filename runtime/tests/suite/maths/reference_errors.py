"""For each line `call;a;b;reference`, prints by how many ulps the true value is above the reference."""

import math
import sys
from collections.abc import Callable
from typing import Any

import mpmath as m  # type: ignore[import-untyped,import-not-found,unused-ignore]

m.mp.prec = 100
Real = Any

SAME_NAME = "acos acosh asin asinh atan atanh cos cosh cospi erf erfc exp expm1 log log10 log1p sin sinh sinpi tan tanh"
OF_ONE: dict[str, Callable[[Real], Real]] = {f"{name}(a)": getattr(m, name) for name in SAME_NAME.split()} | {
    "acospi(a)": lambda a: m.acos(a) / m.pi,
    "asinpi(a)": lambda a: m.asin(a) / m.pi,
    "atanpi(a)": lambda a: m.atan(a) / m.pi,
    "cbrt(a)": lambda a: m.sign(a) * m.cbrt(abs(a)),
    "exp10(a)": lambda a: 10**a,
    "exp2(a)": lambda a: 2**a,
    "lgamma(fabs(a))": lambda a: m.loggamma(abs(a)),
    "log2(a)": lambda a: m.log(a, 2),
    "rsqrt(a)": lambda a: 1 / m.sqrt(a),
    "sqrt(a)": m.sqrt,
    "(sincos(a, &c), c)": m.cos,
    "tanpi(a)": lambda a: m.sinpi(a) / m.cospi(a),
    "tgamma(a)": m.gamma,
}


def as_int(b: Real) -> int:
    return max(-(2**31), min(int(b), 2**31 - 1))


OF_TWO: dict[str, Callable[[Real, Real], Real]] = {
    "a / b": lambda a, b: a / b,
    "atan2(a, b)": m.atan2,
    "atan2pi(a, b)": lambda a, b: m.atan2(a, b) / m.pi,
    "hypot(a, b)": m.hypot,
    "pow(a, b)": m.power,
    "pown(a, n)": lambda a, b: a ** as_int(b),
    "powr(a, b)": m.power,
    "rootn(a, n)": lambda a, b: m.sign(a) * abs(a) ** (m.mpf(1) / as_int(b)),
}


def reference_error(call: str, a: float, b: float, reference: float) -> float:
    """Zero for special values and for the functions that are exact."""
    numbers = (a, b, reference) if call in OF_TWO else (a, reference)
    if not all(math.isfinite(number) and number != 0 for number in numbers):
        return 0
    if call in OF_TWO:
        true = OF_TWO[call](m.mpf(a), m.mpf(b))
    elif call in OF_ONE and not (abs(a) > 1e3 and call.startswith(("erf", "expm1", "tanh"))):
        true = OF_ONE[call](m.mpf(a))
    else:
        return 0
    return float((true - reference) / math.ulp(reference))


for line in sys.stdin:
    name, *texts = line.split(";")
    print(reference_error(name, *map(float, texts)))
