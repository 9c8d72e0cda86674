"""For each line `call;a`, prints the true value as a sum of two doubles."""

import sys
from collections.abc import Callable
from typing import Any

import mpmath as m  # type: ignore[import-untyped,import-not-found,unused-ignore]

m.mp.prec = 120
Real = Any


def erfcinv(a: Real) -> Real:
    if a > 0.01:
        return m.erfinv(1 - a)
    return m.findroot(lambda y: m.log(m.erfc(y) / a), m.sqrt(-m.log(a)))


FUNCTIONS: dict[str, Callable[[Real], Real]] = {
    "erfinv(a)": m.erfinv,
    "erfcinv(a)": erfcinv,
    "erfcx(a)": lambda a: m.erfc(a) * m.exp(a * a),
    "normcdf(a)": m.ncdf,
    "normcdfinv(a)": lambda a: -m.sqrt(2) * erfcinv(2 * a),
    "j0(a)": lambda a: m.besselj(0, a),
    "j1(a)": lambda a: m.besselj(1, a),
    "jn(9, a)": lambda a: m.besselj(9, a),
    "y0(a)": lambda a: m.bessely(0, a),
    "y1(a)": lambda a: m.bessely(1, a),
    "yn(3, a)": lambda a: m.bessely(3, a),
    "cyl_bessel_i0(a)": lambda a: m.besseli(0, a),
    "cyl_bessel_i1(a)": lambda a: m.besseli(1, a),
    "rcbrt(a)": lambda a: m.sign(a) / m.cbrt(abs(a)),
    "rhypot(a, a / 2)": lambda a: 1 / m.hypot(a, a / 2),
    "norm3d(a, a / 2, -a)": lambda a: abs(a) * 1.5,
}

for line in sys.stdin:
    call, operand = line.split(";")
    true = FUNCTIONS[call](m.mpf(float(operand)))
    print(float(true), float(true - float(true)))
