# SPDX-License-Identifier: GPL-2.0
"""Why stock perf's chain for a sample may differ from this perf's.

A fault of stock's excuses nothing in this perf's chain, which is held against the files' code.
"""
import functools
import re
from pathlib import Path

from common import TMP, run

# Here the kernel is replacing the user registers one by one.
IN_FLUX = re.compile(r"rt_sigreturn|setup_rt_frame")
# The end of a call on x86: to an offset, or through a register or memory
CALL = re.compile(rb"(\xe8....|\xff([\x10-\x13\x16\x17\xd0-\xd7]|[\x14\x50-\x53\x55-\x57].|\x54..|"
                  rb"[\x15\x90-\x93\x95-\x97]....|[\x14\x94].....))\Z", re.S)
SIGRETURN = bytes.fromhex("48c7c00f0000000f05")
# The most bytes from a program's entry to the end of its last call
ENTRY_CODE = 128
# Where a copy is of each file that is gone
MOVED = {}


@functools.cache
def file_of(name):
    """The path of a frame's file, or None. The vDSO is taken to be this machine's."""
    if name != "[vdso]":
        return name if Path(name).is_file() else MOVED.get(name)
    span = re.search(r"(\w+)-(\w+) .*\[vdso]", Path("/proc/self/maps").read_text())
    with open("/proc/self/mem", "rb", buffering=0) as memory:
        memory.seek(int(span[1], 16))
        (TMP / "vdso").write_bytes(memory.read(int(span[2], 16) - int(span[1], 16)))
    return TMP / "vdso"


@functools.cache
def layout(file):
    """The file offset of the entry, and what to take from an address of code to have its offset."""
    headers = run("readelf", "-lW", file)
    offset, address = re.search(r"LOAD +(\w+) (\w+) .* R.E", headers).groups()
    skew = int(address, 16) - int(offset, 16)
    return int(re.search(r"Entry point (\w+)", headers)[1], 16) - skew, skew


@functools.cache
def tables(file):
    """Each FDE's file offsets and its table, according to readelf"""
    _, skew = layout(file)
    frames = run("readelf", "--debug-dump=frames-interp,no-follow-links", file)
    return [(range(int(start, 16) - skew, int(end, 16) - skew), table) for start, end, table in
            re.findall(r" FDE .* pc=(\w+)\.\.(\w+)\n((?:.+\n)*)", frames)]


@functools.cache
def cfi_at(name, offset):
    """The rule for the CFA and those for registers, if they are not the CIE's. None without CFI."""
    for span, table in tables(file_of(name)) if file_of(name) else ():
        if offset in span:
            rows = [line.split() for line in table.splitlines()[1:]]
            address = offset + layout(file_of(name))[1]
            return next((row[1:] for row in reversed(rows) if int(row[0], 16) <= address), [])
    return None


def has_cfi(frame):
    return cfi_at(frame.file, frame.offset) is not None


def has_popped(frame):
    """Is a register still said to be saved in a slot that the function has given up?"""
    cfa, *rules = cfi_at(frame.file, frame.offset) or [""]
    size = re.fullmatch(r"(?:rsp|r10)\+(\d+)", cfa)
    # A frame that realigns the stack has expressions for its slots.
    return size and any(rule == "exp" or rule.startswith("c-") and int(rule[2:]) > int(size[1])
                        for rule in rules)


@functools.cache
def code_at(name, offset, size):
    if not file_of(name) or offset < 0:
        return b""
    with open(file_of(name), "rb") as file:
        file.seek(offset)
        return file.read(size)


def in_kernel(frame):
    return int(frame.ip, 16) >> 63


def is_trampoline(frame):
    return SIGRETURN in code_at(frame.file, frame.offset - 9, 19)


def is_entry(frame):
    return re.fullmatch(r"_*(GI_+)?clone3?", frame.symbol) or (
        file_of(frame.file) and 0 <= frame.offset - layout(file_of(frame.file))[0] < ENTRY_CODE)


def is_sound(sample):
    """Each caller is at a call or took a signal, and the chain ends at an entry or in a mark."""
    frames = [frame for frame in sample.frames if not in_kernel(frame)]
    return frames and (sample.cut or is_entry(frames[-1])) and all(
        CALL.search(code_at(caller.file, caller.offset - 6, 7)) or is_trampoline(caller) or
        is_trampoline(callee) for callee, caller in zip(frames, frames[1:]))


def explain(stock, this):
    """Why two chains for one sample differ, or None."""
    if stock.ips == this.ips:
        return "the same"
    if not this.frames:
        return None
    shared = next((i for i, pair in enumerate(zip(stock.ips, this.ips)) if pair[0] != pair[1]),
                  min(len(stock.ips), len(this.ips)))
    last = this.frames[max(shared - 1, 0)]
    leaf = next((frame for frame in this.frames if not in_kernel(frame)), last)

    if this.comm == "32-bit" and not stock.frames:
        return "stock takes a 32-bit thread for a 64-bit one"
    if shared == len(this.ips) - 1 and all(map(in_kernel, stock.frames)):
        return "stock drops the user address when there is no stack or file to go on with"
    if shared > this.frames.index(leaf) and any(
            in_kernel(frame) and IN_FLUX.search(frame.symbol) for frame in this.frames):
        return "the registers are not those of the stack"

    if not is_sound(this):
        return None
    if this.comm.startswith("lld") and any("/lld" in frame.file for frame in this.frames):
        return "stock misplaces a file that lld linked"
    if shared == len(stock.ips) and this.cut in ("", "dump too short"):
        if last.symbol.startswith("_dl_runtime_resolve"):
            return "libdw loses %rbx, by which the lazy binder's frame is found"
        if has_popped(leaf):
            return "stock loses a register that an epilogue has popped"
    if not file_of(last.file) or has_cfi(last):
        return None
    # By %rbp, stock may pass over frames. If it gets to an entry, it has no others than the true.
    if is_sound(stock) and not this.cut and not set(stock.ips) <= set(this.ips):
        return None
    if this.cut in ("", "dump too short") or last == this.frames[-1]:
        return "no CFI: stock follows %rbp, whatever it holds"
    return None
