"""Runs the command, whose path is the argument, on files that NumPy writes, and has NumPy read the results."""

import subprocess
import sys
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

STRUCTS = """
typedef struct { uchar tag; double weight; short pair[2]; } Padded;
typedef struct { float x, y; } Point;
typedef struct { Point corners[2]; int id; } Box;
"""
PADDED = [("tag", "u1"), ("weight", "f8"), ("pair", "i2", (2,))]
NUMBERS = {"i1": "char", "u1": "uchar", "i2": "short", "u2": "ushort", "i4": "int", "u4": "uint"}
NUMBERS |= {"i8": "long", "u8": "ulong", "f4": "float", "f8": "double", "c8": "float2", "c16": "double2"}


def save(array: Array, version: int | None = None) -> None:
    with open("x.npy", "wb") as file:
        np.lib.format.write_array(file, array, (version, 0) if version else None)


def run(params: str, body: str, items: int, *arguments: str) -> subprocess.CompletedProcess[str]:
    Path("k.cl").write_text(f"{STRUCTS} kernel void k({params}) {{ size_t i = get_global_id(0); {body}; }}")
    Path("out.npy").unlink(missing_ok=True)
    command = [sys.argv[1], "run", "k.cl", "--device=cpu", f"--global={items}", "--save=x=out.npy"]
    return subprocess.run([*command, *(f"--arg={it}" for it in arguments)], capture_output=True, text=True, check=False)


def gives(expected: Array, params: str, body: str, items: int, *arguments: str) -> str:
    """Returns what the command said."""
    outcome = run(params, body, items, *arguments)
    assert outcome.returncode == 0, outcome
    result = np.load("out.npy", max_header_size=1 << 20)
    assert result.dtype == expected.dtype.newbyteorder("<") and np.array_equal(result, expected), (result, expected)
    return outcome.stderr


def refuses(params: str, *words: str) -> None:
    """The last parameter takes the file."""
    outcome = run(f"global int *x, {params}y", "", 1, "x=zeros:1", "y=x.npy")
    assert outcome.returncode == 1 and all(word in outcome.stderr for word in ("`y`", *words)), (outcome, words)
    assert not Path("out.npy").exists()


def numbers() -> None:
    for code, name in NUMBERS.items():
        for order, version in [("<", 1), (">", 2), (">", 3)]:
            array = (np.arange(5) * (11 + 3j if code[0] == "c" else 11)).astype(order + code)
            save(array, version)
            gives(array + array, f"global {name} *x", "x[i] += x[i]", 5, "x=x.npy")
    for order in "<>":
        save(np.array([1.5, -0.25], order + "f2"))
        gives(np.array([3, -0.5], "f2"), "global half *x", "vstore_half(2 * vload_half(i, x), i, x)", 2, "x=x.npy")
    save(np.array([True, False]))
    gives(np.array([False, True]), "global uchar *x", "x[i] = !x[i]", 2, "x=x.npy")


def shapes() -> None:
    for shape in [(), (0,), (3, 0, 2), (1, 4), (2, 3), (2, 3, 4, 5)]:
        places = np.arange(np.prod(shape, dtype=int), dtype="i4").reshape(shape)
        for is_fortran in [False, True]:
            save(np.array(places * 1000, ">i4", order="F" if is_fortran else "C"))
            said = gives(places * 1001, "global int *x", "x[i] += i", places.size, "x=x.npy")
            assert ("Fortran order" in said) == (is_fortran and shape[:1] == (2,)), (shape, said)


def records() -> None:
    orders: list[Literal["<", ">"]] = ["<", ">"]
    for order in orders:
        padded = np.dtype(PADDED, align=True).newbyteorder(order)
        save(np.array([(1, 0.5, (2, 3)), (4, 1.5, (5, 6))], padded))
        expected = np.array([(1, 4.5, (2, 3)), (4, 11.5, (5, 6))], padded)
        gives(expected, "global Padded *x", "x[i].weight += x[i].tag + x[i].pair[1]", 2, "x=x.npy")
        gives_value = ("global double *x, Padded y", "*x = y.tag + y.weight + y.pair[1]", 1, "x=zeros:1", "y=x.npy")
        save(np.array((1, 0.5, (2, 3)), padded))
        gives(np.array([4.5]), *gives_value)
        box = np.dtype([("corners", [("x", "f4"), ("y", "f4")], (2,)), ("id", "i4")]).newbyteorder(order)
        save(np.array([([(1, 2), (3, 4)], 5)], box))
        gives(np.array([([(1, 2), (3, 4)], 9)], box), "global Box *x", "x->id += x->corners[1].y", 1, "x=x.npy")
    # These take versions 1 in Latin-1, 3 and 2. The titles are as in PyOpenCL's vectors.
    names: list[list[Any]] = [["größe", "it's"], ["質量", "\")]\\'"], ["x" * 70000, ">f4"], [("s0", "x"), ("s1", "y")]]
    for pair in names:
        point = np.dtype([(name, ">f4") for name in pair])
        save(np.array([(1, 2)], point))
        for name in ["Point", "float2"]:
            gives(np.array([(3, 2)], point), f"global {name} *x", "x->x += x->y", 1, "x=x.npy")
    save(np.array([[1, 2], [3, 4]], "f4"))
    gives(np.array([[3, 2], [7, 4]], "f4"), "global Point *x", "x[i].x += x[i].y", 2, "x=x.npy")


def values() -> None:
    save(np.array([1, 2, 3], ">f4"))
    body = "room[2] = y + z; x[i] = room[2] * (float)w"
    params = "global float3 *x, float3 y, float3 z, local float3 *room, long w"
    arguments = ["x=zeros:1", "y=x.npy", "z=10, 20,3e1", "room=48", "w=-2"]
    assert run(params, body, 1, *arguments).returncode == 0
    assert np.load("out.npy")[:, :3].tolist() == [[-22, -44, -66]]
    save(np.array(2.5))
    gives(np.array([0, 2.5, 0]), "global double *x, double y", "x[1] = y", 1, "x=zeros:3", "y=x.npy")


def refusals() -> None:
    cases: list[tuple[Array, str, list[str]]] = [
        (np.zeros(4), "global float *", ["`float64`", "`float32`"]),
        (np.zeros(4, "i8"), "global int *", ["`int64`", "`int32`"]),
        (np.zeros(4, "i2"), "global half *", ["`int16`", "`float16`"]),
        (np.zeros(4, "f2"), "global short *", ["`float16`", "`int16`"]),
        (np.zeros(4, "?"), "global int *", ["`bool`"]),
        (np.zeros(4, "c16"), "global float2 *", ["`complex128`"]),
        (np.zeros(()), "float ", ["`float64`"]),
        (np.zeros(3, "f4"), "float4 ", ["12 bytes"]),
        (np.zeros(6, "f4"), "global float3 *", ["fourth column"]),
        (np.zeros(2, "i4,i4"), "global float2 *", ["records with `int32`"]),
        (np.zeros(2, "f4,f4,f4"), "global float3 *", ["records of 12 bytes"]),
        (np.zeros(24, PADDED), "global Padded *", ["records of 13 bytes", "24", "align=True"]),
        (np.zeros(2, "f8,f8"), "global Point *", ["records of 16 bytes"]),
        (np.zeros((4, 2)), "global Box *", ["`float64`", "structs of 20 bytes"]),
        (np.zeros(10), "global Box *", ["`float64`", "structs of 20 bytes"]),
        (np.zeros((4, 3), "f4"), "global float4 *", ["three columns"]),
        (np.zeros(3, "f4"), "global Point *", ["structs of 8 bytes"]),
        (np.zeros(2, "f4,f4"), "Point ", ["16 bytes"]),
        (np.array(["text"]), "global int *", ["U4"]),
        (np.zeros(2, "M8[s]"), "global long *", ["M8[s]"]),
        (np.array([[1], [2, 3]], object), "global long *", ["Python objects"]),
    ]
    for array, param, words in cases:
        save(array)
        refuses(param, *words)
    save(np.zeros(2, "f4"))
    whole = Path("x.npy").read_bytes()
    for length in [6, 7, 9, 10, 60, 127, 128, len(whole) - 1]:
        Path("x.npy").write_bytes(whole[:length])
        refuses("global float *", "x.npy", "cut short")
    for changed, word in [(whole * 2, "more than one array"), (whole[:6] + b"\4" + whole[7:], "version 4.0")]:
        Path("x.npy").write_bytes(changed)
        refuses("global float *", word)
    with open("x.npy", "wb") as file:
        np.savez(file, np.zeros(2))
    refuses("global double *", ".npz")


numbers()
shapes()
records()
values()
refusals()
