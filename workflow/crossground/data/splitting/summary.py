"""What a data set's splits hold and where they came from, as `check` and a run say it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from crossground.errors import Faults, counted

PUBLISHED = "the published protocol"
KEPT_COPIES = (
    "The training or validation split has a copy of {}. The published split is kept all the same."
)
NO_COPIES = "No test picture has a copy in training or validation."


def for_terminal(lines: Iterable[str]) -> list[str]:
    """Leaves out the line that counts no copies in a benchmark, which only the report needs."""
    return [line for line in lines if line.strip() != NO_COPIES]


@dataclass
class SplitSummary:
    """The size, origin and copies of each split, as simple values that a table's notes keep.

    Attributes:
        counts: The pictures that each split uses.
        origins: For each split, words that follow "from", such as "the folder valid/".
        copied: For `val` and `test`, the pictures with a copy or group mate in an earlier split.
        examples: The first such picture of each.
        published: Whether those were kept, as a benchmark's protocol asks.
        copied_texts: The texts without a picture that were left out for the same cause.
        distinct_texts: The share of the test texts that are left once repeats are dropped.
    """

    counts: dict[str, int]
    origins: dict[str, str]
    copied: dict[str, int]
    examples: dict[str, str]
    published: bool = False
    copied_texts: int = 0
    distinct_texts: float = 1.0

    @classmethod
    def of(
        cls,
        ids: Sequence[str],
        splits: Sequence[str],
        copied: Iterable[bool],
        origins: Mapping[str, str],
        published: bool = False,
    ) -> "SplitSummary":
        rows = [row for row, is_copy in enumerate(copied) if is_copy]
        seen, counts = Counter(splits[row] for row in rows), Counter(splits)
        used = counts if published else counts - seen
        names = [name for name in ("train", "val", "test") if name in counts]
        return cls(
            {name: used[name] for name in names},
            {
                name: origins.get(name, PUBLISHED if published else "the data's own split")
                for name in names
            },
            {name: seen[name] for name in names if seen[name]},
            {splits[row]: ids[row] for row in reversed(rows)},
            published,
        )

    def check(self, faults: Faults) -> None:
        """Reports a fault if leaving out the copies has emptied the test split."""
        if self.counts.get("test") == 0:
            cause = "every test picture has a copy or a group mate in training or validation"
            remedy = "Test on other pictures, or give no split, so that one is drawn."
            faults.add(faults.subject, f"{cause}; the first is {self.examples['test']}", remedy)

    def lines(self) -> list[str]:
        return [self.count_line(), *self.copy_lines()]

    def count_line(self) -> str:
        counts = {name: f"{name} {count:,}" for name, count in self.counts.items()}
        if len(origins := set(self.origins.values())) == 1:
            return f"Pictures: {', '.join(counts.values())}, from {origins.pop()}."
        parts = (f"{text}, from {self.origins[name]}" for name, text in counts.items())
        return f"Pictures: {'; '.join(parts)}."

    def copy_lines(self) -> list[str]:
        """Says how many copies there were. A benchmark's count is given even if it is zero."""
        if self.published:
            count = self.copied.get("test", 0)
            return [KEPT_COPIES.format(counted(count, "test picture")) if count else NO_COPIES]
        wording = {
            "val": ("validation picture", "training"),
            "test": ("test picture", "training or validation"),
        }
        lines = [
            f"Left out {counted(self.copied[name], noun)} with a copy or a group mate in {side}. "
            f"The first is {self.examples[name]}."
            for name, (noun, side) in wording.items()
            if name in self.copied
        ]
        if self.copied_texts:
            texts = counted(self.copied_texts, "unpaired text")
            lines.append(f"Left out {texts} with a copy or a group mate in an earlier split.")
        return lines
