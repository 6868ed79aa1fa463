# SPDX-License-Identifier: GPL-2.0
"""Export a recording, and read each format back.

A reader gives a Counter of periods by (event, comm, outermost frame, ..., innermost frame).
"""
import json
import re
import subprocess
from collections import Counter
from pathlib import Path

from common import PERF

FORMATS = ["folded", "html", "pprof", "firefox"]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, **options)
    assert done.returncode == 0, f"{command}: {done.stderr.decode(errors='replace')}"
    return done


def script(data, *options, **keywords):
    return run(PERF, "script", "--force", "-i", data, *options, **keywords).stdout


def export(name, data, *options, **keywords):
    """Write NAME.FORMAT for every format."""
    assert not script(data, *options, *(f"--to-{to}={name}.{to}" for to in FORMATS), **keywords)


def same(found, expected, what):
    assert found == expected, (f"{what} lacks {list((expected - found).items())[:2]}, "
                               f"and has {list((found - expected).items())[:2]}")


def folded(name):
    """The event is there only if there are several."""
    lines = [line.rsplit(" ", 1) for line in Path(f"{name}.folded").read_text().split("\n")[:-1]]
    found = Counter({tuple(stack.split(";")): int(period) for stack, period in lines})
    assert len(found) == len(lines), "a stack has two lines"
    return found


def html(name):
    text = Path(f"{name}.html").read_text()
    profile = json.loads(re.search(r'type="application/json">(.*?)</script', text, re.S)[1])
    strings, found = profile["strings"], Counter()
    for track, stack, _, period in profile["totals"]:
        event, comm, _, _ = profile["tracks"][track]
        names = []
        while stack:
            stack, frame, _ = profile["stacks"][stack]
            names.append(strings[profile["frames"][frame][0]])
        found[strings[profile["events"][event][0]], strings[comm], *names[::-1]] += period
    return found


def go_pprof(name, *options):
    done = run("go", "tool", "pprof", *options, f"{name}.pprof")
    assert not done.stderr or done.stderr.startswith(b"tagfocus:Interpreted"), done.stderr
    return done.stdout.decode()


def pprof(name):
    """As 'go tool pprof -raw' prints it."""
    assert Path(f"{name}.pprof").read_bytes()[:2] == b"\x1f\x8b", "not in gzip"
    types, samples, locations = re.search(r"Samples:\n(.*?)\n(.*)Locations\n(.*)Mappings\n",
                                          go_pprof(name, "-raw"), re.S).groups()
    events = [kind.rsplit("/", 1)[0] for kind in types.split()[1:]]
    lines = {}
    for number, function in re.findall(r"^(?: *(\d+): 0x0 (?:M=\d+ )?| {13})(.*) :0 s=0\(\)$",
                                       locations, re.M):
        if number:
            current = lines[number] = []
        current.append(function)
    found = Counter()
    for values, ids, comm in re.findall(r"^([ \d]+): ([ \d]*)\n +comm:\[(.*)\]$", samples, re.M):
        names = [function for number in ids.split() for function in lines[number]]
        for event, period in zip(events, values.split()[1:], strict=True):
            found[event, comm, *names[::-1]] += int(period)
    return +found


# The columns of version 60, from the profiler's src/types/profile.ts
TABLES = {
    "stackTable": "frame prefix",
    "frameTable": "address inlineDepth category subcategory func nativeSymbol innerWindowID line "
                  "column",
    "funcTable": "name isJS relevantForJS resource source lineNumber columnNumber",
    "resourceTable": "lib name host type",
    "nativeSymbols": "libIndex address name functionSize",
    "sources": "uuid filename",
    "samples": "stack time weight",
    "markers": "data name startTime endTime phase category",
}


def firefox_profile(name):
    """The file's JSON, after checking what the profiler takes for granted."""
    profile = json.loads(Path(f"{name}.firefox").read_text())
    meta, shared, threads = profile["meta"], profile["shared"], profile["threads"]
    assert meta["preprocessedProfileVersion"] == 60
    assert "grey" in [category["color"] for category in meta["categories"]]
    for table, columns in TABLES.items():
        for owner in threads if table in ("samples", "markers") else [shared]:
            assert {len(owner[table][column]) for column in columns.split()} == \
                {owner[table]["length"]}, table
    assert all(prefix is None or 0 <= prefix < stack
               for stack, prefix in enumerate(shared["stackTable"]["prefix"]))
    assert max(shared["frameTable"]["category"]) < len(meta["categories"])
    assert max(shared["funcTable"]["resource"]) < shared["resourceTable"]["length"]
    assert len({thread["tid"] for thread in threads}) == len(threads)
    mains = [thread["pid"] for thread in threads if thread["isMainThread"]]
    assert len(set(mains)) == len(mains) and all(isinstance(pid, str) for pid in mains)
    assert all(thread["samples"]["time"] == sorted(thread["samples"]["time"]) for thread in threads)
    return profile


def firefox(name):
    """In place of the event and the comm, this has the thread's name."""
    profile, found = firefox_profile(name), Counter()
    shared = profile["shared"]
    for thread in profile["threads"]:
        samples = thread["samples"]
        scale = {"tracing-ms": 1e6, "samples": 1}[samples["weightType"]]
        for stack, weight in zip(samples["stack"], samples["weight"]):
            names = []
            while stack is not None:
                function = shared["frameTable"]["func"][shared["stackTable"]["frame"][stack]]
                names.append(shared["stringArray"][shared["funcTable"]["name"][function]])
                stack = shared["stackTable"]["prefix"][stack]
            found[thread["name"], *names[::-1]] += round(weight * scale)
    return +found


def by_track(stacks):
    """With the name of the Firefox track in place of the event and the comm"""
    several = len({event for event, *_ in stacks}) > 1
    return Counter({(f"{comm} [{event}]" if several else comm, *frames): period
                    for (event, comm, *frames), period in stacks.items()})


def check_all(name, expected):
    """Every format must hold just these stacks."""
    several = len({event for event, *_ in expected}) > 1
    same(html(name), expected, "the page")
    same(pprof(name), expected, "pprof")
    same(folded(name), Counter({stack[not several:]: period for stack, period in expected.items()}),
         "folded")
    same(firefox(name), by_track(expected), "Firefox")
