# SPDX-License-Identifier: GPL-2.0
"""What the unwinder's tests share: making recordings, and reading their chains."""
import struct
from pathlib import Path

import perfscript
from common import STOCK, run

PROGRAMS = Path("unwind").resolve()
SAMPLE, HEADER_ATTR, MISC_USER = 9, 64, 2
# IP, TID, TIME, CALLCHAIN, PERIOD, REGS_USER and STACK_USER.
SAMPLE_TYPE = 0x3127


def record(data, *command, event="cpu-clock:u", rate=499, dump=16384):
    return run(STOCK, "record", "-e", event, "-F", str(rate), "-k", "mono", "-m", "16M",
               f"--call-graph=dwarf,{dump}", "-o", data, "--", *command)


def event(kind, body, misc=0):
    body += bytes(-len(body) % 8)
    return struct.pack("<IHH", kind, MISC_USER | misc, 8 + len(body)) + body


def pipe_header(reg_mask, dump):
    """The start of a made-up recording, in pipe format."""
    attr = struct.pack("<IIQQQ48xQI4x", 1, 96, 0, 1, SAMPLE_TYPE, reg_mask, dump)
    return b"PERFILE2" + struct.pack("<Q", 16) + event(HEADER_ATTR, attr)


def sample_event(pid, ip, word_size, regs, stack):
    head = struct.pack(f"<QIIQQQQ{len(regs)}Q", ip, pid, pid, 1, 1, 0, word_size // 4, *regs)
    size = struct.pack("<Q", len(stack))
    return event(SAMPLE, head + size + stack + size)


def samples(perf, data, *options):
    return perfscript.parse(run(perf, "script", "-i", data, "--no-inline", "--max-stack", "9999",
                                "-F", "comm,pid,tid,time,period,ip,sym,dso,dsoff", *options))
