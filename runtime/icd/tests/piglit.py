#!/usr/bin/env python3
"""Runs piglit's OpenCL tests on the platform that the loader finds, as in `petrary opencl -- piglit.py`.

It fails on any crash, and on any test that does not pass and is not in `piglit-others.txt`. One test cannot
run as Debian ships it, so `commands` supplies its missing header.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

TIME_LIMIT_S = 300


def commands(root: Path, scratch: Path) -> dict[str, list[Path]]:
    """Returns the command of each test, which must run in the scratch folder."""
    # Debian's package lacks the header of `build/include-directories.cl`.
    (scratch / "include_test.h").write_text("#define BUILD_OPT 1\n")
    tester = root / "bin/cl-program-tester"
    found = {program.name: [program] for program in sorted(root.glob("bin/cl-*")) if program != tester}
    for folder in root / "tests/cl/program", root / "generated_tests/cl":
        files = sorted(file for file in folder.rglob("*") if file.suffix in (".cl", ".program_test"))
        found |= {str(file.relative_to(folder)): [tester, file] for file in files}
    return found


def run(folder: Path, command: list[Path]) -> tuple[str, str]:
    """Piglit's word for the outcome, and the output."""
    try:
        done = subprocess.run(
            command, check=False, cwd=folder, capture_output=True, text=True, errors="replace", timeout=TIME_LIMIT_S
        )
    except subprocess.TimeoutExpired:
        return "timeout", ""
    output = done.stdout + done.stderr
    result = re.search(r'PIGLIT: {"result": "(\w+)"', output)
    return result[1] if result and done.returncode >= 0 and "panicked at" not in output else "crash", output


def main(scratch: Path) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run only the tests whose names match")
    parser.add_argument("--piglit", type=Path, default=next(Path("/usr/lib").glob("*/piglit"), None))
    parser.add_argument("--verbose", action="store_true", help="print the output of tests that do not pass")
    args = parser.parse_args()
    every_test = commands((args.piglit or Path()).resolve(), scratch)
    tests = {name: command for name, command in every_test.items() if re.search(args.pattern, name)}
    if not tests:
        parser.error("found no test; is piglit installed?")
    lines = Path(__file__).with_name("piglit-others.txt").read_text().splitlines()
    known = {line for line in lines if line and not line.startswith("#")}
    counts: Counter[str] = Counter()
    surprises = 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for name, (result, output) in zip(tests, pool.map(partial(run, scratch), tests.values())):
            counts[result] += 1
            if result != "pass" and (name not in known or result == "crash"):
                surprises += 1
                print(f"{result}: {name}\n{output if args.verbose else ''}".strip(), flush=True)
    print(", ".join(f"{count} {result}" for result, count in counts.most_common()))
    return 1 if surprises else 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(folder)))
