# Python 3.13's trampolines, named through a perf map, between the interpreter's own frames.
# run: python3.13 -X perf "$SOURCE"
# chain: py::hot py::middle py::worker
import time


def hot(number: int) -> int:
    return sum([number * i % 7 for i in range(200)])


def middle() -> None:
    sorted(range(300), key=hot)


def worker() -> None:
    end = time.monotonic() + 2
    while time.monotonic() < end:
        middle()


worker()
