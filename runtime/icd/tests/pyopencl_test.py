#!/usr/bin/python3
"""PyOpenCL's own kernels beside NumPy, as in `petrary opencl -- pyopencl_test.py`."""

import unittest

import numpy as np
import pyopencl as cl
from pyopencl import algorithm, array, bitonic_sort, clmath, clrandom, scan

CONTEXT = cl.create_some_context(interactive=False)
QUEUE = cl.CommandQueue(CONTEXT)
RANDOM = np.random.default_rng(1)
NUMBERS = RANDOM.integers(-1000, 1000, 100_003, dtype=np.int32)


class Kernels(unittest.TestCase):
    def test_platform(self) -> None:
        self.assertEqual(CONTEXT.devices[0].platform.name, "Petrary")

    def test_arrays(self) -> None:
        for dtype in np.float32, np.float64, np.complex64:
            host = (NUMBERS / 500).astype(dtype)
            x = array.to_device(QUEUE, host)
            np.testing.assert_allclose((clmath.exp(x) * 2 + x * x).get(), np.exp(host) * 2 + host * host, rtol=1e-5)
        x = array.to_device(QUEUE, NUMBERS)
        np.testing.assert_array_equal(array.if_positive(x, x, -x)[5:900].get(), abs(NUMBERS)[5:900])
        np.testing.assert_array_equal(
            array.take(x, array.arange(QUEUE, 0, 99, 3, dtype=np.int32)).get(), NUMBERS[:99:3]
        )

    def test_reductions(self) -> None:
        x = array.to_device(QUEUE, NUMBERS.astype(np.int64))
        found = [int(value.get()) for value in (array.sum(x), array.min(x), array.max(x), array.dot(x, x))]
        self.assertEqual(found, [NUMBERS.sum(), NUMBERS.min(), NUMBERS.max(), (NUMBERS.astype(np.int64) ** 2).sum()])

    def test_scans(self) -> None:
        x = array.to_device(QUEUE, NUMBERS)
        kept, count, _ = algorithm.copy_if(x, "ary[i] > 300")
        np.testing.assert_array_equal(kept.get()[: int(count.get())], NUMBERS[NUMBERS > 300])
        scan.InclusiveScanKernel(CONTEXT, np.int32, "a + b", neutral="0")(x)
        np.testing.assert_array_equal(x.get(), NUMBERS.cumsum())

    def test_sorts(self) -> None:
        radix = algorithm.RadixSort(CONTEXT, "int *ary", key_expr="ary[i]", sort_arg_names=["ary"])
        (ordered,), _ = radix(array.to_device(QUEUE, abs(NUMBERS)), key_bits=10)
        np.testing.assert_array_equal(ordered.get(), np.sort(abs(NUMBERS)))
        ordered, _ = bitonic_sort.BitonicSort(CONTEXT)(array.to_device(QUEUE, NUMBERS[:4096].copy()))
        np.testing.assert_array_equal(ordered.get(), np.sort(NUMBERS[:4096]))

    def test_random_numbers(self) -> None:
        for kind in clrandom.PhiloxGenerator, clrandom.ThreefryGenerator:
            generator = kind(CONTEXT, seed=7)
            uniform = generator.uniform(QUEUE, 100_000, np.float32).get()
            normal = generator.normal(QUEUE, 100_000, np.float32).get()
            found = [uniform.mean(), uniform.var(), normal.mean(), normal.var()]
            np.testing.assert_allclose(found, [1 / 2, 1 / 12, 0, 1], atol=0.02)


if __name__ == "__main__":
    unittest.main()
