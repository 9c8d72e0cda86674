"""Writes polynomials.cuh, the approximations that special.cuh uses. Needs mpmath."""

import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mpmath as m  # type: ignore[import-untyped,import-not-found,unused-ignore]

m.mp.prec = 200
NODES = 64
Real = Any
Function = Callable[[Real], Real]


def chebyshev_series(function: Function, low: float, high: float) -> list[Real]:
    angles = [m.pi * (node + 0.5) / NODES for node in range(NODES)]
    values = [function((high + low) / 2 + (high - low) / 2 * m.cos(angle)) for angle in angles]
    terms = [2 * m.fsum(v * m.cos(n * a) for v, a in zip(values, angles)) / NODES for n in range(NODES)]
    return [terms[0] / 2, *terms[1:]]


def powers(series: list[Real], digits: int) -> list[Real]:
    """Drops the terms that are too small for this precision, and returns each power's coefficient."""
    tolerance = max(abs(term) for term in series) * m.mpf(2) ** (-digits - 2)
    count = max(n for n, term in enumerate(series) if abs(term) > tolerance) + 1
    bases = [[1], [0, 1]]
    while len(bases) < count:
        bases.append([2 * a - b for a, b in zip([0, *bases[-1]], [*bases[-2], 0, 0])])
    return [m.fsum(series[n] * bases[n][power] for n in range(power, count)) for power in range(count)]


def section(name: str, meaning: str, function: Function, low: float, high: float) -> str:
    series = chebyshev_series(function, low, high)
    text = f"// {meaning}, for u from {low} to {high}.\n"
    for kind, digits, decimals, suffix in [("float", 24, 9, "f"), ("double", 53, 17, "")]:
        scale, middle = (m.nstr(m.mpf(x), decimals) + suffix for x in [2 / (high - low), (high + low) / 2])
        numbers = [m.nstr(coefficient, decimals) + suffix for coefficient in powers(series, digits)]
        horner = " + t * (".join(numbers[:-1]) + " + t * " + numbers[-1] + ")" * (len(numbers) - 2)
        body = textwrap.fill(f"return {horner};", 120, initial_indent=" " * 4, subsequent_indent=" " * 8)
        text += f"{kind} __{name}({kind} u) {{\n    {kind} t = (u - {middle}) * {scale};\n{body}\n}}\n"
    return text


def erfcx_times_line(u: Real) -> Real:
    x = 4 * (1 + u) / (1 - u)
    return (1 + 2 * x) * m.exp(x * x) * m.erfc(x)


def inverse_erf_ratio(w: Real) -> Real:
    """Returns erfinv(x) / x, for the x with w = -log(1 - x * x)."""
    x = m.sqrt(-m.expm1(-w))
    logarithm = -w - m.log1p(x)
    return m.findroot(lambda y: m.log(m.erfc(y)) - logarithm, m.sqrt(w) * 0.9) / x


def hankel(order: int, u: Real) -> Real:
    """Returns P + iQ at x = 8 / sqrt(u), where J + iY = sqrt(2 / (pi x)) (P + iQ) exp(i phase)."""
    x = 8 / m.sqrt(u)
    phase = x - (2 * order + 1) * m.pi / 4
    return m.mpc(m.besselj(order, x), m.bessely(order, x)) * m.sqrt(m.pi * x / 2) * m.expj(-phase)


def bessel_sections(n: int) -> list[str]:
    def j_near(u: Real) -> Real:
        return m.besselj(n, m.sqrt(u)) / m.sqrt(u) ** n

    def y_near(u: Real) -> Real:
        x = m.sqrt(u)
        return (m.bessely(n, x) - 2 / m.pi * (m.log(x) * m.besselj(n, x) - n / x)) / x**n

    def i_far(u: Real) -> Real:
        return m.besseli(n, 8 / u) * m.exp(-8 / u) * m.sqrt(8 / u)

    return [
        section(f"j{n}_near", f"J{n}(x) / x^{n}, where u = x^2", j_near, 0, 64),
        section(f"y{n}_near", f"(Y{n}(x) - 2 / pi (log(x) J{n}(x) - {n} / x)) / x^{n}, where u = x^2", y_near, 0, 64),
        section(f"hankel_p{n}", f"Hankel's P{n}(x), where u = (8 / x)^2", lambda u: hankel(n, u).real, 0, 1),
        section(
            f"hankel_q{n}",
            f"x Q{n}(x), where u = (8 / x)^2",
            lambda u: hankel(n, u).imag * 8 / m.sqrt(u),
            0,
            1,
        ),
        section(f"i{n}_far", f"I{n}(x) exp(-x) sqrt(x), where u = 8 / x", i_far, 0, 1),
    ]


RATIO = "erfinv(x) / x, where"
SECTIONS = [
    "// The approximations that special.cuh uses. polynomials.py writes this file.\n",
    section("erfcx_scaled", "(1 + 2x) erfcx(x), where u = (x - 4) / (x + 4)", erfcx_times_line, -1, 1),
    section("erfinv_near", f"{RATIO} u = -log(1 - x^2)", inverse_erf_ratio, 0, 4),
    section("erfinv_middle", f"{RATIO} u^2 = -log(1 - x^2)", lambda u: inverse_erf_ratio(u * u), 2, 4),
    section("erfinv_far", f"u {RATIO} u^-2 = -log(1 - x^2)", lambda u: inverse_erf_ratio(u**-2) * u, 0.125, 0.25),
    section("erfinv_tail", f"u {RATIO} u^-2 = -log(1 - x^2)", lambda u: inverse_erf_ratio(u**-2) * u, 0.03125, 0.125),
    *bessel_sections(0),
    *bessel_sections(1),
]
Path(__file__).with_suffix(".cuh").write_text("\n".join(SECTIONS))
