"""A competition's description: its own text, then the figures of the split as built."""

from importlib.resources import files
from string import Template

from benchmark.starter.split import Split


def describe(split: Split, *, sample_submission: str, field_size: int) -> str:
    folder = files("benchmark.starter") / "descriptions"
    text = (folder / f"{split.recipe.id}.md").read_text(encoding="utf-8")
    shared_part = Template((folder / "files-and-medals.md").read_text(encoding="utf-8"))
    files_and_medals = shared_part.substitute(
        target=split.recipe.target,
        train_rows=f"{len(split.train.target):,}",
        test_rows=f"{len(split.test.target):,}",
        example="\n".join(sample_submission.splitlines()[:3]),
        field_size=field_size,
    )
    return Template(text).substitute(
        title=split.recipe.title, files_and_medals=files_and_medals.strip()
    )
