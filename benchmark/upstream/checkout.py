"""Reading a clone of openai/mle-bench. Only data files are read; none of its code runs."""

import math
import re
from pathlib import Path, PurePosixPath

import yaml

from benchmark.upstream.errors import UpstreamError
from benchmark.upstream.text_files import read_columns, read_text


class Checkout:
    def __init__(self, root: Path, *, may_be_empty: bool = False) -> None:
        self.root = root
        self._competitions = root / "mlebench" / "competitions"
        if not (may_be_empty or self._competitions.is_dir()):
            raise UpstreamError(
                f"{root} is not a clone of openai/mle-bench: it has no mlebench/competitions."
            )

    def description(self, competition_id: str, *, obfuscated: bool = False) -> str | None:
        name = "description_obfuscated.md" if obfuscated else "description.md"
        return read_text(self._competitions / competition_id / name)

    def instructions(self, *, obfuscated: bool = False) -> str | None:
        """The task prompt, which upstream's base image holds as /home/instructions.txt."""
        name = "instructions_obfuscated.txt" if obfuscated else "instructions.txt"
        return read_text(self.root / "environment" / name)

    def leaderboard(self, competition_id: str) -> list[float] | None:
        """The human teams' scores, in the file's order, which is best first."""
        path = self._competitions / competition_id / "leaderboard.csv"
        rows = read_columns(path, ["score"])
        if rows is None:
            return None
        scores = []
        for line, (cell,) in rows.items():
            try:
                # A comma misread as decimal cannot give the catalog's medal lines, and is caught.
                scores.append(float(cell.replace(",", ".")))
            except ValueError:
                raise UpstreamError(f"{path}, line {line}: {cell[:40]!a} is no score.") from None
        if not scores or not all(map(math.isfinite, scores)):
            raise UpstreamError(f"{path} must list at least one score, and only finite ones.")
        return scores

    def checksums(self, competition_id: str) -> dict[str, str]:
        """The md5 of each file that upstream checks, by its path under prepared/."""
        path = self._competitions / competition_id / "checksums.yaml"
        text = read_text(path)
        if text is None:
            raise UpstreamError(f"{path} is missing, so the data cannot be checked.")
        try:
            # BaseLoader keeps every value as text: an md5 can look like a number.
            parts = yaml.load(text, Loader=yaml.BaseLoader)
            listed = {
                f"{part}/{name}": md5
                for part in ("private", "public")
                for name, md5 in parts[part].items()
            }
        except (yaml.YAMLError, AttributeError, KeyError, TypeError):
            raise UpstreamError(f"{path} does not list `public` and `private` md5s.") from None
        for name, md5 in listed.items():
            if ".." in PurePosixPath(name).parts or not re.fullmatch("[0-9a-f]{32}", str(md5)):
                raise UpstreamError(f"{path} has a bad entry for {name}.")
        return listed
