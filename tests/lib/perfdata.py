# SPDX-License-Identifier: GPL-2.0
"""The bytes of perf.data."""
import struct
import subprocess

NR_ROUNDS, PER_ROUND, STACK = 400, 128, 8128
SAMPLE, FINISHED_ROUND, COMPRESSED2, HEADER_COMPRESSED = 9, 68, 83, 27
PIPE_HEADER = 16


def records(data):
    """The offset, type and size of each record of a file or a pipe."""
    at, = struct.unpack_from("<Q", data, 8)
    length = len(data) - at
    if at != PIPE_HEADER:
        at, length = struct.unpack_from("<QQ", data, 40)
    end = at + length
    while at < end:
        kind, _, size = struct.unpack_from("<IHH", data, at)
        yield at, kind, size
        at += size


def record(kind, body):
    body += bytes(-len(body) % 8)
    return struct.pack("IHH", kind, 2, 8 + len(body)) + body


def write_large(path, compressed=False):
    """400 MB of samples with an IP, a TID, a time, a call chain, SP and IP, and a stack dump.
    The flag is sample_id_all."""
    attr = struct.pack("IIQQQQQ32xQI4x16x", 1, 96, 0, 1, 0x3027, 0, 1 << 18, 0x180, STACK)
    start = 104 + len(attr)
    with open(path, "wb") as file:
        file.seek(start)
        for turn in range(NR_ROUNDS):
            data = b"".join(record(SAMPLE, struct.pack(f"QII6Q{STACK}xQ", 1, 1, 1, 1 + number, 0, 2,
                                                       4096, 1, STACK, STACK))
                            for number in range(turn * PER_ROUND, (turn + 1) * PER_ROUND))
            if compressed:
                data = subprocess.run(["zstd", "-1"], input=data, capture_output=True).stdout
                data = record(COMPRESSED2, struct.pack("Q", len(data)) + data)
            file.write(data + record(FINISHED_ROUND, b""))
        end = file.tell()
        file.write(struct.pack("QQ5I", end + 16, 20, 0, 1, 1, 1, 2 << 20))
        file.seek(0)
        file.write(struct.pack("8s6Q16xQ24x", b"PERFILE2", 104, 112, 104, 112, start, end - start,
                               compressed << HEADER_COMPRESSED) + attr)
