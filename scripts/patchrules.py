# SPDX-License-Identifier: GPL-2.0
"""The rules for a topic and a patch that need no compiler; docs/series.md lists them."""
import re
from collections.abc import Callable, Iterator
from pathlib import Path

MAX_PATCHES = 15
MAX_LINES = 550
# A path belongs to the first part that matches. MAINTAINERS goes with any.
PARTS = {"selftests": r"tools/testing/",
         "header sync": r"tools/(.*/)?include/uapi/|"
                        r"tools/perf/(trace/beauty/include/|check-headers)",
         "tools": r"tools/",
         "documentation": r"Documentation/",
         "kernel": r"(?!MAINTAINERS$)"}
NOT_CODE = re.compile(r"tools/testing/|tools/(.*/)?tests/|(.*/)?Documentation/|MAINTAINERS$")
COMMENT_OR_STRING = re.compile(r"""/\*.*?\*/|//[^\n]*|"(\\.|[^"\\\n])*"|'(\\.|[^'\\\n])*'""", re.S)
# The words before a function's name may have a line of their own. Its braces are in column 0.
FUNCTION = re.compile(r"^(\w[\w *]*(?:\n[\w *]*?)??)\b([a-z_]\w*)\([^;{}]*\)\n\{\n(?:.*\n)*?\}",
                      re.M)
VARIABLE = re.compile(r"^(?!static\b)\w[\w *]*?(\w+)(?:\[.*\])?(?: __\w+)? =", re.M)
# What makes a file run although no other names it.
ENTRY = re.compile(r"^(\w+_initcall|module_init|SYSCALL_DEFINE\d|int main)\(", re.M)


def topic_faults(root: Path, topic: str, count: int) -> Iterator[str]:
    if not 0 < count <= MAX_PATCHES:
        yield f"has {count} patches, not 1 to {MAX_PATCHES}"
    for name in ("cover", "tests"):
        file = root / "patches" / topic / name
        if not file.is_file() or not re.search(rb"^[^#\s]", file.read_bytes(), re.M):
            yield f"patches/{topic}/{name} is missing or empty"


def functions(source: str) -> dict[str, str]:
    """The definitions of those that are not static, by name."""
    return {match[2]: match[0] for match in FUNCTION.finditer(source)
            if "static" not in match[1].split() and match[2] != "main"}


def uses(source: str, name: str) -> bool:
    """Declarations begin in column 0, and statements do not."""
    if name not in source:
        return False
    source = source.replace(functions(source).get(name, ""), "")
    return bool(re.search(rf"^([ \t]|#define \w+\b|\w[^(\n]*=).*\b{name}\b", source, re.M))


class Rules:
    def __init__(self, git: Callable[..., str]) -> None:
        self.git = git
        self.sources: dict[tuple[str, str], str] = {}

    def added_lines(self, commit: str) -> dict[str, int]:
        listing = self.git("diff-tree", "-r", "-z", "--numstat", f"{commit}^", commit)
        rows = (row.split("\t", 2) for row in listing.split("\0") if row)
        return {path: int(added.replace("-", "0")) for added, _, path in rows}

    def source(self, commit: str, path: str) -> str:
        if (commit, path) not in self.sources:
            text = self.git("cat-file", "blob", f"{commit}:{path}")
            self.sources[commit, path] = COMMENT_OR_STRING.sub("", text)
        return self.sources[commit, path]

    def used(self, commit: str, names: list[str], home: str, inside: bool) -> bool:
        """Whether code uses one of these names from the file home; inside, if that may too."""
        def among(paths: list[str]) -> bool:
            return any(uses(self.source(commit, path), name) for path in paths for name in names
                       if path.endswith((".c", ".h", ".S", ".y", ".l"))
                       and not NOT_CODE.match(path) and (inside or path != home))

        if not names or among(list(self.added_lines(commit))):
            return bool(names)
        # A function that replaces a weak one or a stub has older callers.
        folders = ["tools/perf", "tools/lib"] if home.startswith("tools/") else ["kernel"]
        found = self.git("grep", "-lzwF", *(f"-e{name}" for name in names), commit, "--",
                         *folders, home.rpartition("/")[0])
        return among([entry.partition(":")[2] for entry in found.split("\0")])

    def unused(self, commit: str, following: str | None, paths: list[str]) -> Iterator[str]:
        old = {name for path in paths for name in functions(self.source(f"{commit}^", path))}
        for path in paths:
            source = self.source(commit, path)
            when = [commit, following] if following and path.startswith("arch/") else [commit]
            for name in functions(source):
                if name not in old and not any(self.used(at, [name], path, True) for at in when):
                    yield f"{name}()"
            if source and not self.source(f"{commit}^", path) and not ENTRY.search(source):
                names = [*functions(source), *VARIABLE.findall(source)]
                if not any(self.used(at, names, path, False) for at in when):
                    yield path

    def sourceless(self, commit: str, makefile: str) -> Iterator[str]:
        """The objects that a patch adds to a makefile without their sources."""
        folder = makefile.rpartition("/")[0]
        diff = self.git("diff-tree", "-p", "-U0", f"{commit}^", commit, "--", makefile)
        before = self.git("cat-file", "blob", f"{commit}^:{makefile}")
        for line in re.findall(r"^\+[\w$()-]+\s*\+=(.*)", diff, re.M):
            for name in re.findall(r"([\w/-]+)\.o\b", line):
                sources = (f"{folder}/{name}.{ending}" for ending in "cS")
                if f"{name}.o" not in before and not self.git("ls-tree", commit, *sources):
                    yield f"{name}.o"

    def faults(self, commit: str, following: str | None) -> Iterator[str]:
        added = self.added_lines(commit)
        code = [path for path in added if not NOT_CODE.match(path)]
        if (lines := sum(added[path] for path in code)) > MAX_LINES:
            yield f"adds {lines} lines of code, more than {MAX_LINES}"
        parts = {next((part for part in PARTS if re.match(PARTS[part], path)), None): path
                 for path in added}
        parts.pop(None, None)
        if len(parts) > 1:
            yield "mixes " + " with ".join(f"{part} ({path})" for part, path in parts.items())
        for path in (path for path in added if re.search(r"/(Makefile|Build)$", path)):
            yield from (f"{path} names {name}, which is not there yet"
                        for name in self.sourceless(commit, path))
        if unused := list(self.unused(commit, following, [p for p in code if p.endswith(".c")])):
            yield f"nothing uses {', '.join(unused)} yet"
