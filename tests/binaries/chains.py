# SPDX-License-Identifier: GPL-2.0
"""What these tests share: where things are, and how the victim's chains are judged."""
import os
import re
import subprocess
from collections import Counter
from pathlib import Path

import perfscript
from common import PERF, run
from tap import check

PROGRAMS, RECORDINGS = Path("programs").resolve(), Path("recordings").resolve()
WRITES = 16
START = r"main (\S+ )*__libc_start_main\S* _start"
os.environ["DEBUGINFOD_URLS"] = ""


def through(name, inlined=""):
    """The chain of the victim's work, in the library that has this function."""
    return rf"hot {inlined}callback {name} run compare (\S+ )*\S*qsort\S* work {START}"


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path))[1]


class Reading:
    """What perf script makes of a recording, given a home that holds the build id cache."""

    def __init__(self, data, home, *options, perf=PERF, **env):
        done = subprocess.run([perf, "script", "-f", "-i", data, "-F", "comm,ip,sym", *options],
                              env=os.environ | env | {"HOME": str(home)}, check=True,
                              capture_output=True, text=True, errors="replace", timeout=300)
        self.messages = done.stderr
        self.chains = Counter(" ".join(sample.marked) for sample in perfscript.parse(done.stdout)
                              if "victim" in sample.header)

    def count(self, pattern):
        return sum(times for chain, times in self.chains.items() if re.fullmatch(pattern, chain))

    def has(self, *patterns):
        return all(self.count(pattern) >= WRITES for pattern in patterns)

    def expect(self, name, *patterns, also=True):
        check(self.has(*patterns) and also, name, f"{self.chains.most_common(2)}\n{self.messages}")


def read(name, *options, data="perf.data", **more):
    return Reading(RECORDINGS / name / data, RECORDINGS / name, *options, **more)
