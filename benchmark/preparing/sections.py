"""A recipe's YAML as text: `no`, `007` and `1.10` are names and values just as they are typed."""

from collections.abc import Collection

import yaml

from benchmark.preparing.errors import PreparationError, suggestion
from benchmark.preparing.paths import relative_path
from benchmark.upstream.bounded_yaml import load_yaml
from benchmark.upstream.errors import UpstreamError
from graders.report import clipped

MAX_RECIPE_CHARACTERS = 200_000

_NULL = "tag:yaml.org,2002:null"


class Section:
    """One mapping, under the dotted `prefix` by which messages name its keys."""

    def __init__(self, node: yaml.Node | None, known: Collection[str] | None, prefix: str) -> None:
        self._prefix = prefix
        self._nodes: dict[str, yaml.Node] = {}
        if node is not None and not isinstance(node, yaml.MappingNode):
            subject = f"`{prefix[:-1]}`" if prefix else "A recipe"
            raise PreparationError(f"{subject} must be made of `key: value` lines.")
        seen = set()
        for key_node, value in node.value if node else ():
            key = self._scalar("…", key_node)
            if known is not None and key not in known:
                hint = suggestion(key, known) or f" The keys are {', '.join(known)}."
                raise PreparationError(f"`{prefix}{clipped(key)}` is not a recipe's key.{hint}")
            if key in seen:
                raise self.fault(key, "is given twice")
            seen.add(key)
            if value.tag != _NULL:
                self._nodes[key] = value

    @classmethod
    def parse(cls, text: str, known: Collection[str]) -> "Section":
        if len(text) > MAX_RECIPE_CHARACTERS:
            raise PreparationError(f"A recipe has at most {MAX_RECIPE_CHARACTERS:,} characters.")
        try:
            load_yaml(text)  # for its limits and messages; its values have lost their spelling
        except UpstreamError as error:
            hint = ' Put quotes around a pattern: "{part}/{id}.jpg".' if "{" in text else ""
            raise PreparationError(f"{error}{hint}") from None
        return cls(yaml.compose(text, yaml.SafeLoader), known, "")

    def __contains__(self, key: str) -> bool:
        return key in self._nodes

    def fault(self, key: str, problem: str) -> PreparationError:
        return PreparationError(f"`{self._prefix}{clipped(key)}` {problem}.")

    def require(self, *keys: str) -> None:
        for key in keys:
            if key not in self or not self._nodes[key].value:
                raise self.fault(key, "is missing from the recipe")

    def text(self, key: str) -> str | None:
        return self._scalar(key, self._nodes[key]) if key in self else None

    def texts(self, key: str) -> tuple[str, ...]:
        """From one value or a list."""
        texts = tuple(self._scalar(key, node) for node in self._items(key))
        if "" in texts or len(set(texts)) < len(texts):
            raise self.fault(key, "has an empty or repeated item")
        return texts

    def path(self, key: str) -> str:
        self.require(key)
        return relative_path(self._scalar(key, self._nodes[key]), key=self._prefix + key)

    def flag(self, key: str, *, default: bool = False) -> bool:
        text = self.text(key)
        if text is None:
            return default
        if text.lower() not in yaml.SafeLoader.bool_values:
            raise self.fault(key, "must be true or false")
        return bool(yaml.SafeLoader.bool_values[text.lower()])

    def section(self, key: str, known: Collection[str] | None) -> "Section":
        return Section(self._nodes.get(key), known, f"{self._prefix}{key}.")

    def sections(self, key: str, known: Collection[str]) -> list["Section"]:
        return [Section(node, known, f"{self._prefix}{key}.") for node in self._items(key)]

    def as_texts(self) -> dict[str, str | tuple[str, ...]]:
        values: dict[str, str | tuple[str, ...]] = {}
        for key, node in self._nodes.items():
            if isinstance(node, yaml.SequenceNode):
                self.require(key)
                values[key] = self.texts(key)
            else:
                values[key] = self._scalar(key, node)
        return values

    def _items(self, key: str) -> list[yaml.Node]:
        if key not in self:
            return []
        node = self._nodes[key]
        return node.value if isinstance(node, yaml.SequenceNode) else [node]

    def _scalar(self, key: str, node: yaml.Node) -> str:
        if not isinstance(node, yaml.ScalarNode):
            raise self.fault(key, "must be plain text. Put quotes around text with brackets")
        return str(node.value)
