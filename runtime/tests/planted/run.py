#!/usr/bin/env python3
"""Shows that the random kernels catch each mistake in faults.toml.

A copy of the workspace gets all the mistakes, each behind a variable, so that one build serves. It needs every device:

    drivers/cuda-stand-in/run runtime/tests/planted/run.py [NAME...]

With `--check`, it only sees that each mistake still has its place in the compiler's source.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
STEP = 8
MAX_KERNELS = 2000
MAX_SECONDS = 30
SWITCH = """
fn is_planted(name: &str) -> bool {
    static CHOSEN: std::sync::OnceLock<String> = std::sync::OnceLock::new();
    CHOSEN.get_or_init(|| std::env::var("PLANTED").unwrap_or_default()) == name
}
"""
# A profile of its own keeps this build apart from the real one, whose dependencies it shares.
PROFILE = ["opt-level=1", "debug-assertions=false", "debug=false"]

Fault = dict[str, str]


def check_places(faults: dict[str, Fault]) -> None:
    problems = []
    for name, fault in faults.items():
        path = ROOT / "jit/src" / fault["file"]
        place = fault.get("after", "") + fault["right"]
        if not path.exists() or path.read_text().count(place) != 1:
            problems.append(f"{name}: `{place}` must occur once in {fault['file']}; update faults.toml")
    if problems:
        sys.exit("\n".join(problems))


def plant(copy: Path, faults: dict[str, Fault]) -> None:
    listed = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard"], cwd=ROOT, text=True)
    for name in listed.splitlines():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(ROOT / name, copy / name)
    with (copy / "jit/src/lib.rs").open("a") as library:
        library.write(SWITCH)
    for name, fault in faults.items():
        path = copy / "jit/src" / fault["file"]
        after = fault.get("after", "")
        right = fault["right"]
        choice = f'std::convert::identity(if crate::is_planted("{name}") {{ {fault["wrong"]} }} else {{ {right} }})'
        path.write_text(path.read_text().replace(after + right, after + choice))


def build(copy: Path) -> str:
    command = ["cargo", "test", "--test=suite", "--no-run", "--message-format=json-render-diagnostics"]
    # These are CI's features, so the dependencies that it has built serve here too.
    command += ["--workspace", "--features=samples/mpi"]
    command += [f"--config=profile.dev.package.petrary-jit.{setting}" for setting in PROFILE]
    environment = {"CARGO_TARGET_DIR": str(ROOT / "target")} | os.environ
    messages = map(json.loads, subprocess.check_output(command, cwd=copy, env=environment).splitlines())
    return next(str(m["executable"]) for m in messages if m.get("target", {}).get("name") == "suite")


def failure(suite: str, name: str, fault: Fault, seeds: str) -> str | None:
    device = fault["device"]
    settings = {"PLANTED": name, "PETRARY_DEVICE": device, "PETRARY_TEST_SEEDS": seeds, "PETRARY_CACHE": "off"}
    # The other OpenCL finds only the front end's mistakes, and the restricted devices add only time.
    command = [suite, fault.get("test", "random::opencl::"), "--skip=another_opencl", f"--skip=::on_{device}_"]
    try:
        run = subprocess.run(
            command, env=os.environ | settings, capture_output=True, text=True, timeout=MAX_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        return f"seeds {seeds} never end"
    reports = (line.split(" (")[0] for line in run.stdout.splitlines() if line.startswith("failed:"))
    return next(reports, f"status {run.returncode}") if run.returncode else None


def is_caught(suite: str, name: str, fault: Fault) -> bool:
    for start in range(0, MAX_KERNELS, STEP):
        seeds = f"{start}..{start + STEP}"
        if report := failure(suite, name, fault, seeds):
            if other := failure(suite, "", fault, seeds):
                sys.exit(f"{fault['device']} fails without {name} too: {other}")
            print(f"caught {name} within {start + STEP} kernels; {report}", flush=True)
            return True
    print(f"missed {name} in {MAX_KERNELS} kernels", flush=True)
    return False


def main() -> None:
    faults: dict[str, Fault] = tomllib.loads((HERE / "faults.toml").read_text())
    check_places(faults)
    if sys.argv[1:] == ["--check"]:
        return
    with tempfile.TemporaryDirectory() as copy:
        plant(Path(copy), faults)
        suite = build(Path(copy))
        caught = [is_caught(suite, name, faults[name]) for name in sys.argv[1:] or faults]
    sys.exit(0 if all(caught) else 1)


if __name__ == "__main__":
    main()
