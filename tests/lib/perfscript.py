#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""The parser of what perf script prints, with ip and sym among its fields.

As a filter, it gives each sample one line, for grep and awk. The frames come leaf first, with a
cut mark if there is one, and each stands between two semicolons:

    HEADER <tab> ;hot;main;_start;
    HEADER <tab> ;read;main;[cut: dump lost]; <tab> woken by sh, thread 7 <tab> ;write;main;

With --addresses, a frame of the sample's own chain is SYMBOL@IP.
"""
import functools
import re
import sys
from collections.abc import Iterable, Iterator

FRAME = re.compile(r"\t *([0-9a-f]+) (.*?)(?: \((inlined|[/\[].*?)(?:\+0x([0-9a-f]+))?\))?$")
CUT = re.compile(r"\[cut: (.*)]")


class Frame:
    """The file and the offset are there if the fields have dso and dsoff."""

    def __init__(self, ip: str, symbol: str, file: str, offset: str) -> None:
        self.ip, self.symbol, self.offset = ip, symbol, int(offset or "0", 16)
        self.inlined = file == "inlined"
        # Each run of perf has a copy of the vDSO under another name.
        self.file = "" if self.inlined else "[vdso]" if file.startswith("/tmp/perf-vdso") else file
        mark = CUT.fullmatch(symbol)
        self.cut = mark[1] if mark else ""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Frame) and vars(self) == vars(other)

    def __repr__(self) -> str:
        return f"{self.ip} {self.symbol} ({self.file}+{self.offset:#x})"


class Sample:
    """A line that is not a sample's, such as a task event, is a Sample with no frames."""

    def __init__(self, header: str) -> None:
        self.header = header.strip()
        self.frames: list[Frame] = []
        # The reason in the mark that ends the chain. That mark is not among the frames.
        self.cut = ""
        # The end of a wait. Its header is "woken by ..." or "not woken".
        self.waker: Sample | None = None
        # What follows the chain, such as registers
        self.trailer = ""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sample) and vars(self) == vars(other)

    def __repr__(self) -> str:
        return f"{self.header}\t{self.chain}" + (f"\t{self.waker}" if self.waker else "")

    @property
    def comm(self) -> str:
        """If the fields have it, and it has no space"""
        return self.header.split()[0]

    @property
    def ips(self) -> list[str]:
        return [frame.ip for frame in self.frames]

    @property
    def symbols(self) -> list[str]:
        return [frame.symbol for frame in self.frames]

    @property
    def marked(self) -> list[str]:
        """The symbols, and the cut mark if there is one"""
        return self.symbols + [f"[cut: {self.cut}]"] * bool(self.cut)

    @property
    def chain(self) -> str:
        return ";".join(["", *self.marked, ""])


@functools.lru_cache(maxsize=1 << 16)
def read_frame(line: str) -> Frame:
    if not (found := FRAME.match(line)):
        raise ValueError(f"perf script printed a frame that is not 'ip sym': {line!r}")
    return Frame(*found.groups(""))


def samples(lines: Iterable[str]) -> Iterator[Sample]:
    sample = chain = None
    for line in lines:
        if chain and line.startswith("\t"):
            frame = read_frame(line)
            if chain.cut:
                chain.frames.append(read_frame(f"\t0 [cut: {chain.cut}]"))
            chain.cut = frame.cut
            if not frame.cut:
                chain.frames.append(frame)
        elif sample and line.startswith(("    woken by ", "    not woken")):
            sample.waker = chain = Sample(line)
        elif sample and (not line.strip() or line.startswith(" ABI:")):
            sample.trailer = line.strip()
            yield sample
            sample = chain = None
        else:
            if sample:
                yield sample
            sample = chain = Sample(line)
    if sample:
        yield sample


def parse(text: str) -> list[Sample]:
    return list(samples(text.removesuffix("\n").split("\n") if text else []))


if __name__ == "__main__":
    with open(0, errors="replace") as source:
        for each in samples(source):
            if sys.argv[1:] == ["--addresses"]:
                each.frames = [Frame(frame.ip, f"{frame.symbol}@{frame.ip}", "", "")
                               for frame in each.frames]
            print(each)
