"""Builds the command and the OpenCL library with cargo, and puts them into the wheel.

The loader in PyOpenCL's own wheel reads the `.icd` files in `pyopencl/.libs` after the system's, and finds a library
there by its bare name. So the wheel holds no path, and works in any environment.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

HERE = Path(__file__).resolve().parent
# A source distribution has its own copy of the Rust workspace, in this folder.
PACKED_WORKSPACE = "workspace"
WORKSPACE_PARTS = ["Cargo.toml", "Cargo.lock", "README.md", "benches", "docs", "drivers", "jit", "runtime", "samples"]
RELEASE_BUILD = "--release --locked --package petrary-cli --package petrary-opencl"
COMMAND = "petrary"
LIBRARY = "libpetrary_opencl.so"


def find_workspace() -> Path:
    for folder in [HERE / PACKED_WORKSPACE, HERE.parent.parent]:
        if (folder / "runtime/icd/Cargo.toml").is_file():
            return folder
    sys.exit(f"error: Petrary's Rust source is not around {HERE}; build the wheel in a whole clone")


def list_sources(path: Path) -> list[Path]:
    """Returns the files at or below a path, without links, hidden files and cargo's output."""
    if path.is_symlink():
        return []
    if not path.is_dir():
        return [path]
    entries = [entry for entry in path.iterdir() if not entry.name.startswith(".")]
    entries = [entry for entry in entries if not (entry / "CACHEDIR.TAG").exists() and entry != HERE]
    return [file for entry in sorted(entries) for file in list_sources(entry)]


def run_cargo() -> dict[str, str]:
    """Builds the workspace, and returns the path of each file that cargo made, by its name."""
    if shutil.which("cargo") is None:
        sys.exit("error: building Petrary needs Rust, and `cargo` is not on the PATH")
    arguments = shlex.split(os.environ.get("PETRARY_CARGO_ARGS") or RELEASE_BUILD)
    command = ["cargo", "build", "--message-format=json-render-diagnostics", *arguments]
    result = subprocess.run(command, cwd=find_workspace(), stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"error: `{shlex.join(command)}` failed")
    messages = [json.loads(line) for line in result.stdout.splitlines() if line.startswith("{")]
    paths = {Path(path).name: path for message in messages for path in message.get("filenames", [])}
    for name in [COMMAND, LIBRARY]:
        if name not in paths:
            sys.exit(f"error: `{shlex.join(command)}` does not build {name}")
    return paths


class VersionHook(MetadataHookInterface):
    """Gives the wheel the version of the crates."""

    def update(self, metadata: dict[str, Any]) -> None:
        manifest = (find_workspace() / "Cargo.toml").read_text(encoding="utf-8")
        metadata["version"] = re.findall(r'^version = "(.*)"', manifest, re.MULTILINE)[0]


class CargoHook(BuildHookInterface[Any]):
    """Adds the Rust source to a source distribution, and what cargo makes of it to a wheel."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.staging = tempfile.TemporaryDirectory()
        if self.target_name == "sdist":
            self.add_sources(build_data)
        else:
            self.add_binaries(build_data)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.staging.cleanup()

    def add_sources(self, build_data: dict[str, Any]) -> None:
        workspace = find_workspace()
        for licence in HERE.glob("LICENSE-*"):
            # In a clone these are links, which would lead nowhere in the archive.
            build_data["force_include"].pop(str(licence), None)
            build_data["force_include"][str(licence.resolve())] = licence.name
        for part in WORKSPACE_PARTS:
            for file in list_sources(workspace / part):
                build_data["force_include"][str(file)] = f"{PACKED_WORKSPACE}/{file.relative_to(workspace)}"

    def add_binaries(self, build_data: dict[str, Any]) -> None:
        if sys.platform != "linux":
            sys.exit("error: Petrary's wheel is for Linux; install the command with `cargo install --path runtime/cli`")
        built = run_cargo()
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + re.sub(r"[-.]", "_", sysconfig.get_platform())
        build_data["shared_scripts"][self.strip(built[COMMAND])] = COMMAND
        build_data["force_include"][self.strip(built[LIBRARY])] = f"pyopencl/.libs/{LIBRARY}"
        build_data["force_include"][str(HERE / "petrary.icd")] = "pyopencl/.libs/petrary.icd"

    def strip(self, binary: str) -> str:
        """Returns a copy of a binary without its symbols, which are most of a debug build."""
        copy = os.path.join(self.staging.name, Path(binary).name)
        subprocess.run(["strip", "--strip-unneeded", "-o", copy, binary], check=True)
        return copy
