"""What a page of the manual tells its reader to do.

- A `console` block has commands, each after `$ `, and all that they print. `...` stands for any text.
  A line that ends in a backslash goes on in the next.
- A block such as `yaml title="jobs.yaml"` is a file to save.
- There is no other kind of block, so nothing on a page goes untried.
"""

import re
from dataclasses import dataclass

_BLOCK = re.compile(r"^ *```([^\n]*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
_TITLE = re.compile(r'\w+ title="([^"]+)"')
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n", re.MULTILINE)


@dataclass
class File:
    name: str
    text: str


@dataclass
class Command:
    line: str
    shown: str

    def fits(self, output: str) -> bool:
        parts = _trimmed(self.shown).split("...")
        return re.fullmatch(".*".join(map(re.escape, parts)), _trimmed(output), re.DOTALL) is not None


def _trimmed(text: str) -> str:
    return "\n".join(line.rstrip() for line in text.strip().splitlines())


def steps(page: str) -> list[File | Command]:
    found: list[File | Command] = []
    for kind, text in _BLOCK.findall(page):
        title = _TITLE.fullmatch(kind)
        if title:
            found.append(File(title[1], text))
        elif kind == "console" and text.startswith("$ "):
            parts = _COMMAND.split(text)
            found.extend(map(Command, parts[1::2], parts[2::2]))
        else:
            raise ValueError(f"this block is neither commands nor a file with a title:\n{text}")
    return found
