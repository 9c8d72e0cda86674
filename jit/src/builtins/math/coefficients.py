"""Writes coefficients.rs, the polynomials and constants of the maths functions. Needs mpmath and rustfmt."""

import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mpmath as m  # type: ignore[import-untyped,import-not-found,unused-ignore]

m.mp.prec = 1400
TWO_OVER_PI = int(2 / m.pi * m.mpf(2) ** (64 * 19))
m.mp.prec = 300

SINGLE, DOUBLE = 24, 53
Real = Any
Function = Callable[[Real], Real]


def rounded(value: Real, bits: int) -> Real:
    with m.workprec(bits):
        return +value


def literal(value: Real, bits: int) -> str:
    """The shortest decimal that reads back as the nearest number of this precision."""
    value = rounded(value, bits)
    texts = (f"{float(value):.{digits}e}" for digits in range(17))
    return next(text for text in texts if rounded(m.mpf(text), bits) == value).replace("e+", "e")


def table(name: str, meaning: str, numbers: Callable[[int], list[Real]]) -> str:
    single, double = (", ".join(literal(x, bits) for x in numbers(bits)) for bits in (SINGLE, DOUBLE))
    value = f"Coefficients {{ single: &[{single}], double: &[{double}] }}"
    return f"/// {meaning}\npub const {name}: Coefficients = {value};\n"


def polynomial(name: str, meaning: str, function: Function, start: float, end: float, weight: float) -> str:
    """The shortest Chebyshev fit whose error, times its greatest weight in a result, is an eighth of an ulp."""

    def fit(bits: int) -> list[Real]:
        grid = m.linspace(start + 1e-12, end, 97)
        values = [function(x) for x in grid]
        for terms in range(2, 40):
            nodes = [
                (start + end + (end - start) * m.cospi((k + m.mpf(0.5)) / terms)) / 2 + 1e-20 for k in range(terms)
            ]
            powers = m.matrix([[x**power for power in range(terms)] for x in nodes])
            found = list(m.lu_solve(powers, m.matrix([function(x) for x in nodes])))
            error = max(abs(sum(c * x**power for power, c in enumerate(found)) - y) for x, y in zip(grid, values))
            if error * weight < m.mpf(2) ** (-bits - 2):
                return found
        raise ValueError(f"no polynomial fits {name}")

    return table(name, meaning, fit)


def weighted_polynomial(name: str, meaning: str, function: Function, weight: Function, ends: tuple[int, int]) -> str:
    """The shortest least-squares fit from 0 to an end, whose error times its weight there is half an ulp below 1."""

    def fit(bits: int) -> list[Real]:
        grid = [ends[bits == DOUBLE] * (1 - m.cospi(m.mpf(k) / 120)) / 2 for k in range(121)]
        # Where the weight vanishes, the function must still be followed roughly.
        weights = [max(weight(x), m.mpf(2) ** (4 - bits)) for x in grid]
        values = m.matrix([function(x) * scale for x, scale in zip(grid, weights)])
        for terms in range(2, 40):
            powers = m.matrix([[x**power * scale for power in range(terms)] for x, scale in zip(grid, weights)])
            found = m.lu_solve(powers.T * powers, powers.T * values)
            if m.norm(powers * found - values, m.inf) < m.mpf(2) ** (-bits - 1):
                return list(found)
        raise ValueError(f"no polynomial fits {name}")

    return table(name, meaning, fit)


def parts(name: str, meaning: str, value: Real, count: int, spare_bits: tuple[int, int] = (0, 0)) -> str:
    """A constant as a sum. All parts but the last leave room for an exact product with an integer of the spare bits."""

    def split(bits: int) -> list[Real]:
        found: list[Real] = []
        for _ in range(count - 1):
            found.append(rounded(value - sum(found), bits - spare_bits[bits == DOUBLE]))
        return [*found, value - sum(found)]

    return table(name, meaning, split)


def of_square(function: Function) -> Function:
    return lambda square: function(m.sqrt(square))


def odd_tail(name: str, function: Function, end: float) -> str:
    tail = of_square(lambda x: (function(x) - x) / x**3)
    return polynomial(name, f"`({name.lower()}(x) - x) / x^3` in `x^2`, up to {end}.", tail, 0, end**2, end**2)


def scaled_erfc(t: Real) -> Real:
    x = 3 * (1 + t) / (1 - t)
    return m.erfc(x) * m.exp(x * x) * (1 + 2 * x)


def stirling(inverse: Real) -> Real:
    z = 1 / inverse
    return z * (m.loggamma(z) - (z - 0.5) * m.log(z) + z - m.log(2 * m.pi) / 2)


def main() -> None:
    words = ", ".join(f"{TWO_OVER_PI >> 64 * (19 - index) & (2**64 - 1):#018x}" for index in range(20))
    log_series = of_square(lambda s: 2 * (m.atanh(s) - s) / s**3)
    items = [
        "//! Written by `coefficients.py`.\n",
        "#![allow(clippy::approx_constant)]\n",
        "use super::Coefficients;\n",
        polynomial("EXP", "`(exp(x) - 1 - x) / x^2`.", lambda x: (m.expm1(x) - x) / x**2, -0.348, 0.348, 0.4),
        polynomial("LOG", "`2 (atanh(x) - x) / x^3` in `x^2`.", log_series, 0, 0.0295, 0.015),
        polynomial(
            "LOG_TAIL", "`(LOG - 2/3) / x^2` in `x^2`.", lambda z: (log_series(z) - m.mpf(2) / 3) / z, 0, 0.0295, 0.3
        ),
        odd_tail("SIN", m.sin, 0.79),
        polynomial(
            "COS",
            "`(cos(x) - 1 + x^2/2) / x^4` in `x^2`.",
            of_square(lambda x: (m.cos(x) - 1 + x * x / 2) / x**4),
            0,
            0.625,
            0.55,
        ),
        polynomial("EXP2", "`(2^x - 1) / x`, from 0 to 1.", lambda x: (2**x - 1) / x, 0, 1, 0.25),
        polynomial("WIDE_SIN", "As `SIN`, up to `pi / 2`.", of_square(lambda x: (m.sin(x) - x) / x**3), 0, 2.47, 0.5),
        odd_tail("ASIN", m.asin, 0.5),
        odd_tail("ATAN", m.atan, 1),
        odd_tail("SINH", m.sinh, 1),
        odd_tail("TANH", m.tanh, 0.625),
        polynomial("WIDE_TANH", "As `TANH`, up to 1.2.", of_square(lambda x: (m.tanh(x) - x) / x**3), 0, 1.44, 1),
        weighted_polynomial(
            "LOG2_ERFC",
            "`log2(erfc(x))` in `x - 1`, up to where `erf(x)` rounds to 1.",
            lambda t: m.log(m.erfc(t + 1), 2),
            lambda t: m.erfc(t + 1) * m.log(2),
            (3, 5),
        ),
        polynomial("ERF", "`erf(x) / x` in `x^2`, up to 1.", of_square(lambda x: m.erf(x) / x), 0, 1, 1),
        polynomial("ERFC", "`erfc(x) exp(x^2) (1 + 2x)` in `(x - 3) / (x + 3)`.", scaled_erfc, -1, 0.82, 0.5),
        polynomial(
            "STIRLING", "`x` times the rest of Stirling's series, in `1 / x^2`.", of_square(stirling), 0, 1 / 63, 1
        ),
        polynomial(
            "LOG_GAMMA",
            "`lgamma(x) / ((x - 1) (x - 2))` in `x - 1.5`.",
            lambda t: m.loggamma(t + 1.5) / (t * t - 0.25),
            -0.7,
            0.7,
            0.5,
        ),
        parts("LN_2_PARTS", "`log(2)`.", m.log(2), 2, (8, 11)),
        parts("LOG10_2_PARTS", "`log10(2)`.", m.log10(2), 2, (8, 11)),
        parts("HALF_PI_PARTS", "`pi / 2`.", m.pi / 2, 4, (12, 20)),
        parts("HALF_PI_PAIR", "`pi / 2`.", m.pi / 2, 2),
        parts("TWO_THIRDS_PAIR", "`2 / 3`.", m.mpf(2) / 3, 2),
        parts("LOG_PI_PAIR", "`log(pi)`.", m.log(m.pi), 2),
        parts("HALF_LOG_TWO_PI_PAIR", "`log(2 pi) / 2`.", m.log(2 * m.pi) / 2, 2),
        f"/// `pi / 4`, after the point.\npub const QUARTER_PI_BITS: u64 = {int(m.nint(m.pi * 2**62)):#x};\n",
        f"/// `2 / pi`, from one word before the point.\npub const TWO_OVER_PI_BITS: [u64; 20] = [{words}];\n",
    ]
    path = Path(__file__).with_suffix(".rs")
    path.write_text("\n".join(items))
    subprocess.run(["rustfmt", "--edition=2024", path], check=True)


if __name__ == "__main__":
    main()
