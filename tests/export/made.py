# SPDX-License-Identifier: GPL-2.0
"""Recordings that are written and not recorded, so that every name and period is known."""
import os
import struct
from pathlib import Path

from readers import run

BASE, PID, MS = 0x10000000, 100, 1000000
CPU_CLOCK, PAGE_FAULTS = 0, 2
CONTEXT_USER = 2**64 - 512
# IP, TID, TIME, CALLCHAIN, PERIOD and IDENTIFIER
SAMPLE_TYPE = 0x1 | 0x2 | 0x4 | 0x20 | 0x100 | 0x10000

# A name, and the text that it must come out as
AWKWARD = {
    b'say"it\'s"\\': 'say"it\'s"\\',
    b"a;b": "a;b",
    b"two\nlines\t\x7f": "two\\x0alines\\x09\\x7f",
    b"\xff\xc0\x80\xed\xa0\x80\xe2\x82": "\\xff\\xc0\\x80\\xed\\xa0\\x80\\xe2\\x82",
    b"\xe0\x9f\x80\xf4\x90\x80\x80": "\\xe0\\x9f\\x80\\xf4\\x90\\x80\\x80",
    "größe€\U0001f525".encode(): "größe€\U0001f525",
    b"</script><b>": "</script><b>",
    b"<!--<script>": "<!--<script>",
    b"f<int>(%s)&lt;": "f<int>(%s)&lt;",
    b"pool 12": "pool 12",
}


def library(path, names):
    """Make a file with these functions. Return their offsets."""
    source = "".join(f"void f{i}(void) {{}}\n" for i in range(len(names)))
    run("gcc", "-shared", "-nostdlib", "-fvisibility=hidden", "-xc", "-", "-o", path,
        input=source.encode())
    offsets = {name: int(address, 16) for address, _, name
               in map(str.split, run("nm", path).stdout.decode().splitlines())}
    run("objcopy", *(b"--redefine-sym=f%d=%s" % pair for pair in enumerate(names)), path)
    return {name: offsets[f"f{i}"] for i, name in enumerate(names)}


def record(kind, body):
    body += bytes(-len(body) % 8)
    return struct.pack("IHH", kind, 2, 8 + len(body)) + body


def write(path, samples):
    """Each sample is (event, tid, comm, time, period, names from the outermost).

    The name None has no symbol, and "cut" in front marks the chain as "dump too short".
    """
    code = os.path.abspath(f"{path}.so")
    offsets = library(code, sorted({name for *_, names in samples for name in names
                                    if isinstance(name, bytes)})) | {None: 0}
    events = sorted({event for event, *_ in samples})

    def sideband(kind, body, tid, time):
        body += bytes(8 - len(body) % 8)
        return record(kind, body + struct.pack("IIQQ", PID, tid, time, 1))

    data = [sideband(1, struct.pack("IIQQQ", PID, PID, BASE, 1 << 24, 0) + os.fsencode(code),
                     PID, 1)]
    comms = {}
    for event, tid, comm, time, period, names in samples:
        if comms.get(tid) != comm:
            comms[tid] = comm
            data.append(sideband(3, struct.pack("II", PID, tid) + comm, tid, time - 1))
        chain = [CONTEXT_USER, *(BASE + offsets[name] + 1 for name in names[::-1] if name != "cut")]
        chain += [CONTEXT_USER] * 2 * (names[0] == "cut")
        data.append(record(9, struct.pack(f"QQIIQQQ{len(chain)}Q", 1 + events.index(event),
                                          chain[1], PID, tid, time, period, len(chain), *chain)))

    # The flag is sample_id_all. Each attr is followed by the place of its ids.
    ids = b"".join(struct.pack("Q", 1 + i) for i in range(len(events)))
    attrs = b"".join(struct.pack("IIQQQQQ16xQQ", 1, 64, event, 1, SAMPLE_TYPE, 0, 1 << 18,
                                 104 + 8 * i, 8) for i, event in enumerate(events))
    body = b"".join(data)
    header = struct.pack("8s6Q48x", b"PERFILE2", 104, 80, 104 + len(ids), len(attrs),
                         104 + len(ids) + len(attrs), len(body))
    Path(path).write_bytes(header + ids + attrs + body)


def service(path):
    """100 ms in three threads, and 40 page faults."""
    write(path, [
        (PAGE_FAULTS, 101, b"worker", 1000 * MS, 40, [b"start", b"touch"]),
        (CPU_CLOCK, 100, b"boss", 1010 * MS, 10 * MS, [b"main", b"parse"]),
        (CPU_CLOCK, 101, b"worker", 1030 * MS, 30 * MS, [b"start", b"serve", b"parse", b"parse"]),
        (CPU_CLOCK, 101, b"worker", 1045 * MS, 15 * MS, [b"start", b"serve", b"reply"]),
        (CPU_CLOCK, 102, b"worker", 1050 * MS, 35 * MS, [b"start", b"serve", b"reply"]),
        (CPU_CLOCK, 102, b"worker", 1058 * MS, 8 * MS, ["cut", b"lost"]),
        (CPU_CLOCK, 102, b"worker", 1060 * MS, 2 * MS, [b"start", None]),
    ])


def awkward(path):
    """One thread for each name, in a function of that name."""
    write(path, [(CPU_CLOCK, PID + i, name, (1 + i) * MS, MS, [name, b"middle", name])
                 for i, name in enumerate(AWKWARD)])


def deep(path, depth):
    write(path, [(CPU_CLOCK, PID, b"deep", MS, MS, [b"main", *[b"down"] * depth, b"bottom"])])
