#!/usr/bin/env python3
"""Shows that the random OpenCL C catches each mistake in faults.toml.

A copy of the workspace gets them all, each behind a variable, so that one build serves. It needs every device:

    drivers/cuda-stand-in/run runtime/tests/planted/run.py [NAME...]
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
STEP, MOST_KERNELS, MOST_SECONDS = 8, 2000, 30
SWITCH = """
fn is_planted(name: &str) -> bool {
    static CHOSEN: std::sync::OnceLock<String> = std::sync::OnceLock::new();
    CHOSEN.get_or_init(|| std::env::var("PLANTED").unwrap_or_default()) == name
}
"""
# A profile of its own keeps this build apart from the real one, whose dependencies it shares.
PROFILE = ["opt-level=1", "debug-assertions=false", "debug=false"]

Fault = dict[str, str]


def plant(copy: Path, faults: dict[str, Fault]) -> None:
    listed = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard"], cwd=ROOT, text=True)
    for name in listed.splitlines():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(ROOT / name, copy / name)
    with (copy / "jit/src/lib.rs").open("a") as library:
        library.write(SWITCH)
    for name, fault in faults.items():
        path, after, right = copy / "jit/src" / fault["file"], fault.get("after", ""), fault["right"]
        text = path.read_text()
        if text.count(after + right) != 1:
            sys.exit(f"{name}: `{after}{right}` must stand once in {fault['file']}")
        choice = f'std::convert::identity(if crate::is_planted("{name}") {{ {fault["wrong"]} }} else {{ {right} }})'
        path.write_text(text.replace(after + right, after + choice))


def build(copy: Path) -> str:
    command = ["cargo", "test", "--workspace", "--test=suite", "--no-run", "--message-format=json-render-diagnostics"]
    command += [f"--config=profile.dev.package.petrary-jit.{setting}" for setting in PROFILE]
    environment = {"CARGO_TARGET_DIR": str(ROOT / "target")} | os.environ
    messages = map(json.loads, subprocess.check_output(command, cwd=copy, env=environment).splitlines())
    return next(str(m["executable"]) for m in messages if m.get("target", {}).get("name") == "suite")


def failure(suite: str, name: str, device: str, seeds: str) -> str | None:
    settings = {"PLANTED": name, "PETRARY_DEVICE": device, "PETRARY_TEST_SEEDS": seeds, "PETRARY_CACHE": "off"}
    command = [suite, "source_gives_the_same_everywhere", "--nocapture"]
    try:
        run = subprocess.run(
            command, env=os.environ | settings, capture_output=True, text=True, timeout=MOST_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        return f"seeds {seeds} never end"
    reports = (line.split(" (")[0] for line in run.stdout.splitlines() if line.startswith("failed:"))
    return next(reports, f"status {run.returncode}") if run.returncode else None


def is_caught(suite: str, name: str, device: str) -> bool:
    for start in range(0, MOST_KERNELS, STEP):
        seeds = f"{start}..{start + STEP}"
        if report := failure(suite, name, device, seeds):
            if other := failure(suite, "", device, seeds):
                sys.exit(f"{device} fails without {name} too: {other}")
            print(f"caught {name} within {start + STEP} kernels; {report}", flush=True)
            return True
    print(f"missed {name} in {MOST_KERNELS} kernels", flush=True)
    return False


def main() -> None:
    faults: dict[str, Fault] = tomllib.loads((HERE / "faults.toml").read_text())
    with tempfile.TemporaryDirectory() as copy:
        plant(Path(copy), faults)
        suite = build(Path(copy))
        caught = [is_caught(suite, name, faults[name]["device"]) for name in sys.argv[1:] or faults]
    sys.exit(0 if all(caught) else 1)


if __name__ == "__main__":
    main()
