"""The README and the pages under docs/, taken apart for the tests that check them."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from support import CHECKOUT

FENCED = re.compile(r"^```(?P<language>\w*)\n(?P<code>.*?)^```$", re.DOTALL | re.MULTILINE)
FENCED_OR_HEADING = re.compile(FENCED.pattern + r"|^#+ (?P<heading>[^\n]*)", FENCED.flags)


def anchor(heading: str) -> str:
    """As GitHub makes it."""
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def quoted(text: str) -> list[str]:
    """What stands in backquotes."""
    return re.findall(r"`([^`]+)`", text)


@dataclass(frozen=True)
class Page:
    path: Path

    @property
    def name(self) -> str:
        return self.path.name

    def text(self) -> str:
        return self.path.read_text()

    def prose(self) -> str:
        return FENCED.sub("", self.text())

    def anchors(self) -> set[str]:
        return {anchor(heading) for heading in re.findall(r"(?m)^#+ (.*)", self.prose())}

    def links(self) -> list[str]:
        """The targets of links and images, except those on the web."""
        return re.findall(r"\]\((?!https?:)([^)]+)\)", self.prose())

    def examples(self) -> dict[str, str]:
        """Each SQL block, named like a link to its section. The second one there ends in "/2"."""
        examples, section, counts = {}, "", Counter[str]()
        for part in FENCED_OR_HEADING.finditer(self.text()):
            if part["heading"]:
                section = f"{self.name}#{anchor(part['heading'])}"
            elif part["language"] == "sql":
                counts[section] += 1
                number = f"/{counts[section]}" if counts[section] > 1 else ""
                examples[section + number] = part["code"]
        return examples

    def rows(self, heading: str) -> list[list[str]]:
        """The cells in the bodies of all tables under a "##" heading."""
        section = self.prose().split(f"\n## {heading}\n")[1].split("\n## ")[0]
        bodies = re.findall(r"(?m)^\|[-:| ]+\|\n((?:\|.*\n)+)", section)
        lines = "".join(bodies).splitlines()
        return [[cell.strip() for cell in line[1:-1].split("|")] for line in lines]


PAGES = {
    path.name: Page(path) for path in [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
}
