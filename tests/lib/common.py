# SPDX-License-Identifier: GPL-2.0
"""Where things are, for tests in Python, and a home of their own."""
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
OUT = Path(os.environ.get("OUT") or os.environ.get("WHOLESTACK_OUT") or ROOT / "out").resolve()
PERF, STOCK = OUT / "perf", OUT / "stock" / "perf"

scratch = tempfile.TemporaryDirectory()
TMP = Path(scratch.name)
# No ~/.perfconfig, and a build id cache of its own.
os.environ["HOME"] = scratch.name


def run(*command):
    """The output of a command that must not fail."""
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=900)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} ended with {done.returncode}:\n{done.stderr}")
    return done.stdout
