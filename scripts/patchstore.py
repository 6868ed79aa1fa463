# SPDX-License-Identifier: GPL-2.0
"""The series as the repository stores it; docs/series.md describes the format."""
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

MAINTAINERS = "MAINTAINERS"
HUNK = re.compile(r"^(@@.*)\n((?:(?!@@).*\n)*)", re.M)
# These belong to the project, so a patch cannot add a file under their names.
RESERVED = {".ci", "bench", "docs", "out", "patches", "qemu", "scripts", "tests"}


class SeriesError(Exception):
    """Something for the user to fix; the message says what."""


@dataclass
class File:
    text: str
    executable: bool = False


@dataclass
class Patch:
    topic: str
    message: str
    adds: dict[str, File] = field(default_factory=dict)
    removes: list[str] = field(default_factory=list)
    sections: list[str] = field(default_factory=list)
    hunks: dict[str, str] = field(default_factory=dict)

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    @property
    def name(self) -> str:
        return re.sub(r"[^a-z0-9]+", "-", self.subject.lower())[:60].strip("-") + ".patch"

    def apply(self, path: str, text: str, reverse: bool = False) -> str:
        try:
            return apply_hunks(text, self.hunks[path], reverse)
        except SeriesError as error:
            raise SeriesError(f"patches/{self.topic}/{self.name} does not apply to {path}: "
                              f"{error}") from None


def decode(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def hunk_side(body: str, signs: str) -> str:
    """The text that a hunk's lines with one of these signs stand for."""
    lines = re.findall(r"([^\n]*)\n(\\[^\n]*\n)?", body)
    return "".join(line[1:] + ("" if no_newline else "\n")
                   for line, no_newline in lines if (line[:1] or " ") in signs)


def apply_hunks(text: str, hunks: str, reverse: bool = False) -> str:
    """Hunks have no line numbers: the lines of each must occur exactly once."""
    pieces, done, padded = [], 0, "\n" + text
    for title, body in HUNK.findall(hunks):
        old, new = hunk_side(body, " -"), hunk_side(body, " +")
        if reverse:
            old, new = new, old
        start = padded.find("\n" + old)
        if start < done:
            raise SeriesError(f"the lines of hunk '{title}' are not there")
        if padded.find("\n" + old, start + 1) >= 0:
            raise SeriesError(f"the lines of hunk '{title}' occur more than once")
        pieces += [text[done:start], new]
        done = start + len(old)
    return "".join(pieces) + text[done:]


def trim_context(hunks: str, texts: list[str]) -> str:
    """Drop as little context as lets each hunk apply to all of these versions of a file."""
    def trimmed(match: re.Match[str]) -> str:
        lines = match[2].splitlines(keepends=True)
        changes = [n for n, line in enumerate(lines) if line[0] != " "]
        cuts = product(range(changes[0] + 1), range(len(lines) - changes[-1]))
        for front, back in sorted(cuts, key=sum):
            hunk = match[1] + "\n" + "".join(lines[front:len(lines) - back])
            with suppress(SeriesError):
                for text in texts:
                    apply_hunks(text, hunk)
                return hunk
        return match[0]

    return HUNK.sub(trimmed, hunks)


def split_sections(text: str) -> dict[str, str]:
    """The entries of a MAINTAINERS file, by title."""
    return {match[1]: match[0]
            for match in re.finditer(r"^(?![A-Z]:\t)(\S.*)\n(?:[A-Z]:\t.*\n)+", text, re.M)}


def insert_section(text: str, section: str) -> str:
    """Put an entry after the one whose title sorts just before its own."""
    sections = split_sections(text)
    before = max((title for title in sections if title.upper() < section.upper()), key=str.upper)
    return f"\n{text}".replace(f"\n{sections[before]}", f"\n{sections[before]}\n{section}", 1)[1:]


def read(root: Path, path: str) -> File:
    try:
        file = root / path
        return File(decode(file.read_bytes()), bool(file.stat().st_mode & 0o100))
    except OSError as error:
        raise SeriesError(f"the series needs {path}: {error.strerror}") from None


def read_list(root: Path, path: str) -> list[str]:
    lines = (line.strip() for line in read(root, path).text.lstrip("\ufeff").splitlines())
    return [line for line in lines if line and not line.startswith("#")]


class Order:
    """patches/order: the topics as they are stacked, what each stands on, and the groups."""

    def __init__(self, root: Path) -> None:
        self.topics: list[str] = []
        self.groups: dict[str, list[str]] = {}
        self.beneath: dict[str, list[str]] = {}
        for line in read_list(root, "patches/order"):
            name, *words = line.split()
            if name in self.topics or name in self.groups:
                raise SeriesError(f"patches/order names {name} twice")
            match words:
                case ["=", *members] if members:
                    self.groups[name] = self.members(members)
                    continue
                case []:
                    self.beneath[name] = list(self.topics)
                case ["alone"]:
                    self.beneath[name] = []
                case ["on", *others] if others:
                    self.beneath[name] = self.stack(others)
                case _:
                    raise SeriesError(f"patches/order: cannot understand the line '{line}'")
            self.topics.append(name)
        for series in root.glob("patches/*/series"):
            if series.parent.name not in self.topics:
                raise SeriesError(f"patches/order does not name the topic {series.parent.name}")

    def members(self, names: list[str]) -> list[str]:
        """The topics that these topics and groups stand for; all, if none is named."""
        found = {topic for name in names for topic in self.groups.get(name, [name])}
        if unknown := found - set(self.topics):
            raise SeriesError(f"no topic {', '.join(sorted(unknown))}; there are: "
                              f"{', '.join([*self.topics, *self.groups])}")
        return [topic for topic in self.topics if topic in found or not names]

    def stack(self, names: list[str]) -> list[str]:
        """The same, with the topics that they stand on."""
        return self.members([other for topic in self.members(names)
                             for other in [*self.beneath[topic], topic]])

    def stacks(self) -> dict[str, list[str]]:
        """All that must apply to the bare base, by the name that selects it."""
        return {name: self.stack([name]) for name in [*self.topics, *self.groups]}


def parse(root: Path, topic: str, name: str) -> Patch:
    path = f"patches/{topic}/{name}"
    message, separator, rest = read(root, path).text.partition("\n---\n")
    if not separator or not message.startswith("Subject: "):
        raise SeriesError(f"{path} must start with 'Subject: ' and have a '---' line after "
                          "its changelog, with Unix line ends")
    patch = Patch(topic, message.removeprefix("Subject: ") + "\n")
    head, *diffs = re.split(r"^--- a/(.*)\n\+\+\+ b/.*\n", rest, flags=re.M)
    patch.hunks = dict(zip(diffs[::2], diffs[1::2]))
    for line in filter(None, head.split("\n")):
        key, _, value = line.partition(": ")
        if key == "Adds":
            patch.adds[value] = read(root, value)
        elif key == "Removes":
            patch.removes.append(value)
        elif key == "Section":
            sections = split_sections(read(root, MAINTAINERS).text)
            if value not in sections:
                raise SeriesError(f"{path} names the section {value}, which MAINTAINERS lacks")
            patch.sections.append(sections[value])
        else:
            raise SeriesError(f"{path}: cannot understand the line '{line}'")
    return patch


def check_no_strays(root: Path, known: set[str]) -> None:
    """A file that no patch names would silently stay out of the build."""
    folders = {path.partition("/")[0] for path in known} - {"patches"}
    found = [file for folder in folders for file in (root / folder).rglob("*")]
    for file in [*found, *root.glob("patches/*/*.patch")]:
        path = str(file.relative_to(root))
        if file.is_file() and path not in known and not re.search(r"(~|\.sw.|\.pyc)$", path):
            raise SeriesError(f"{path} is not part of the series: name it in a series file or "
                              "in a patch's 'Adds:' line, or remove it")


def load(root: Path) -> list[Patch]:
    """Read the series, taking each added file back to the state its patch gives it."""
    names = [(topic, name) for topic in Order(root).topics
             if (root / "patches" / topic / "series").exists()
             for name in read_list(root, f"patches/{topic}/series")]
    patches = [parse(root, topic, name) for topic, name in names]
    added = {path: file for patch in patches for path, file in patch.adds.items()}
    check_no_strays(root, {*added, *(f"patches/{topic}/{name}" for topic, name in names)})
    for patch in reversed(patches):
        for path in patch.hunks.keys() & added.keys():
            added[path].text = patch.apply(path, added[path].text, reverse=True)
    return patches


def render(patches: Iterable[Patch]) -> dict[str, File]:
    """Every file of the repository that stands for these patches."""
    files: dict[str, File] = {}
    sections = []
    for patch in patches:
        stored = f"patches/{patch.topic}/{patch.name}"
        if stored in files:
            raise SeriesError(f"two patches would be stored as {stored}; reword one subject")
        if re.search(r"^(---|#)", patch.message, re.M):
            raise SeriesError(f"'{patch.subject}': git drops changelog lines that begin with "
                              "'---' or '#'; reword or indent them")
        if patch.message.count("\nSigned-off-by:"):
            raise SeriesError(f"'{patch.subject}': the sign-off is the sender's to add")
        for path, file in patch.adds.items():
            if "/" not in path or path.partition("/")[0] in RESERVED:
                raise SeriesError(f"'{patch.subject}' adds {path}, a name the project uses")
            files[path] = File(file.text, file.executable)
        for path in patch.hunks.keys() & files.keys():
            files[path].text = patch.apply(path, files[path].text)
        sections += patch.sections
        head = [f"Adds: {path}\n" for path in patch.adds]
        head += [f"Removes: {path}\n" for path in patch.removes]
        head += [f"Section: {text.splitlines()[0]}\n" for text in patch.sections]
        diffs = [f"--- a/{path}\n+++ b/{path}\n{hunks}" for path, hunks in patch.hunks.items()]
        files[stored] = File(f"Subject: {patch.message}---\n" + "".join(head + diffs))
        files.setdefault(f"patches/{patch.topic}/series", File("")).text += patch.name + "\n"
    if sections:
        files[MAINTAINERS] = File("\n".join(sections))
    return files


def write(root: Path, files: dict[str, File]) -> None:
    for path, file in files.items():
        target = root / path
        if not target.exists() or read(root, path) != file:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(encode(file.text))
            target.chmod(0o755 if file.executable else 0o644)
