"""The probability that a causal language model gives each token of a text."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from benchmark.contamination.errors import CannotMeasure

ROWS_AT_ONCE = 100  # of logits, each as long as the vocabulary, widened to 32 bits


@dataclass(frozen=True)
class LanguageModel:
    """Made by `loading.load_model`."""

    network: Any
    tokenizer: Any
    context: int | None  # the most tokens that it reads at once

    @property
    def device(self) -> str:
        return str(self.network.device)

    def probabilities(self, text: str, *, limit: int) -> list[float]:
        """Of each of the first `limit` tokens, given those before it."""
        tokens = self._start() + self.tokens(text)[:limit]
        found: list[float] = []
        for start, first, end in windows(len(tokens), self.context):
            logits = self.logits(tokens[start : end - 1])[first - start - 1 :]
            for row in range(0, end - first, ROWS_AT_ONCE):
                chances = logits[row : row + ROWS_AT_ONCE].float().softmax(-1)
                wanted = tokens[first + row :][: len(chances)]
                found += chances[list(range(len(wanted))), wanted].tolist()
        if not all(map(math.isfinite, found)):
            raise CannotMeasure("The model gives NaN for a token. Check its weights and dtype.")
        return found

    def tokens(self, text: str) -> list[int]:
        encoded = self.tokenizer(
            text,
            add_special_tokens=False,
            split_special_tokens=True,  # a post that quotes `<|endoftext|>` has not ended
            verbose=False,  # or it warns of a length that the model is never given
        )
        return list(encoded["input_ids"])

    def logits(self, tokens: list[int]) -> Any:
        """Row i scores every candidate for token i + 1."""
        import torch

        try:
            with torch.inference_mode():
                batch = torch.tensor([tokens], device=self.network.device)
                return self.network(input_ids=batch, use_cache=False).logits[0]
        except torch.OutOfMemoryError:
            raise CannotMeasure(
                f"The model ran out of memory on {self.device}. Choose another device, such as cpu."
            ) from None

    def _start(self) -> list[int]:
        """The token that precedes a document. Without one, the first token cannot be judged."""
        marks = (self.tokenizer.bos_token_id, self.tokenizer.eos_token_id)
        return [mark for mark in marks if mark is not None][:1]


def windows(length: int, context: int | None) -> Iterator[tuple[int, int, int]]:
    """`(start, first, end)`: judge tokens `first` to `end` - 1, having read from `start`.

    A short context slides by half its size, so that it still judges every token once.
    """
    context = context or length
    first, end = 1, min(context + 1, length)
    while first < end:
        yield max(end - 1 - context, 0), first, end
        first, end = end, min(end + max(context // 2, 1), length)
