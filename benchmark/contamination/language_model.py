"""Loading a causal language model, and reading the probability that it gives each token.

A model whose probabilities would mean nothing is refused. torch and transformers are an optional
extra, so they are imported only when needed.
"""

import math
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

ROWS_AT_ONCE = 100  # of logits, each as long as the vocabulary, widened to 32 bits
CONTEXT_SETTINGS = ("max_position_embeddings", "max_seq_len", "context_length")
PROBE_TEXT = "The quick brown fox jumps over the lazy dog, and then it goes home to sleep."
ROUNDING_SHARE = 0.05  # of a token's effect on later ones, that it may seem to have on earlier ones
CAUSAL_MODEL_HINT = (
    "Familiarity needs a base model that predicts the next token, such as distilbert/distilgpt2."
)


class CannotMeasure(Exception):
    """A model or a document cannot be used. The message says how to mend it."""


@dataclass(frozen=True)
class LanguageModel:
    network: Any
    tokenizer: Any
    context: int | None  # the most tokens that it reads at once

    @property
    def device(self) -> str:
        return str(self.network.device)

    def probabilities(self, text: str, *, limit: int) -> list[float]:
        """The probability of each of the first `limit` tokens, given those before it."""
        tokens = self._start_tokens() + self.tokens(text)[:limit]
        found: list[float] = []
        for start, first, end in windows(len(tokens), self.context):
            logits = self.logits(tokens[start : end - 1])[first - start - 1 :]
            for row in range(0, end - first, ROWS_AT_ONCE):
                softmax = logits[row : row + ROWS_AT_ONCE].float().softmax(-1)
                wanted = tokens[first + row :][: len(softmax)]
                found += softmax[list(range(len(wanted))), wanted].tolist()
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

    def _start_tokens(self) -> list[int]:
        """The token that precedes a document. Without one, the first token cannot be judged."""
        candidates = (self.tokenizer.bos_token_id, self.tokenizer.eos_token_id)
        return [token for token in candidates if token is not None][:1]


def windows(length: int, context: int | None) -> Iterator[tuple[int, int, int]]:
    """`(start, first, end)`: judge tokens `first` to `end` - 1, having read from `start`.

    A short context slides by half its size, so that it still judges every token once.
    """
    context = context or length
    first, end = 1, min(context + 1, length)
    while first < end:
        yield max(end - 1 - context, 0), first, end
        first, end = end, min(end + max(context // 2, 1), length)


def load_model(
    source: str, *, device: str | None = None, dtype: str | None = None
) -> LanguageModel:
    """Load from a folder or the Hub, onto a GPU if there is one, running none of its code."""
    if not (find_spec("torch") and find_spec("transformers")):
        raise CannotMeasure(
            "Measuring familiarity needs torch and transformers. In Medalboard's checkout, run "
            '`make familiarity` or `pip install ".[familiarity]"`.'
        )
    from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

    torch_device = _choose_device(device)
    # Most CPUs emulate 16-bit arithmetic, many times more slowly.
    dtype = dtype or ("float32" if torch_device.type == "cpu" else "auto")
    with _translate_load_errors(source):
        _require_model_folder(source)
        config = AutoConfig.from_pretrained(source, trust_remote_code=False)
        _require_causal_architecture(source, config)  # before its weights are downloaded
        tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        network, report = AutoModelForCausalLM.from_pretrained(
            source,
            trust_remote_code=False,
            attn_implementation="eager",  # or its configuration could name a kernel to download
            dtype=dtype,
            output_loading_info=True,
        )
        if missing := sorted(report["missing_keys"]):
            raise CannotMeasure(f"{source} has no weights for {missing[0]}. {CAUSAL_MODEL_HINT}")
        model = LanguageModel(network.to(torch_device).eval(), tokenizer, _context_length(config))
        _require_matching_tokenizer(source, model)
        _require_causal_attention(source, model)
    return model


@contextmanager
def _translate_load_errors(source: str) -> Iterator[None]:
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # what matters in its load report becomes a refusal
    try:
        yield
    except CannotMeasure:
        raise
    except Exception as error:  # the Hub, tokenizers, safetensors and torch each have their own
        if "out of memory" in str(error):
            raise CannotMeasure(
                f"{source} does not fit in memory. Choose another device, or a smaller dtype."
            ) from error
        if "trust_remote_code" in str(error):
            raise CannotMeasure(
                f"{source} needs code of its own, which Medalboard never runs. "
                "Choose a model whose architecture is part of transformers."
            ) from error
        raise CannotMeasure(
            f"{source} cannot be loaded. Give a model's folder, or its name on the Hugging Face "
            f"Hub (with HF_TOKEN set, if it is gated). The cause: {_summarise_error(error)}"
        ) from error
    finally:
        logging.set_verbosity(verbosity)


def _summarise_error(error: Exception) -> str:
    return textwrap.shorten(str(error), 300, placeholder="…") or type(error).__name__


def _choose_device(name: str | None) -> Any:
    import torch

    if name is None:
        usable = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
        name = next(filter(usable.get, usable), "cpu")
    try:
        torch.ones(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise CannotMeasure(
            f"torch cannot use the device {name}. Try cpu. The cause: {_summarise_error(error)}"
        ) from error
    return torch.device(name)


def _context_length(config: Any) -> int | None:
    """The most tokens that the model reads at once, or None if it has no fixed limit."""
    sizes = (getattr(config.get_text_config(), name, None) for name in CONTEXT_SETTINGS)
    return next((size for size in sizes if isinstance(size, int) and size > 0), None)


def _require_model_folder(source: str) -> None:
    """Check what is plainly a path, so that a mistyped one is never sent to the Hub."""
    is_path = not source or source.startswith((".", "/", "~")) or source.count("/") > 1
    folder = Path(source)
    if (is_path or folder.exists()) and not (folder / "config.json").is_file():
        raise CannotMeasure(f"'{source}' is not a model's folder, which holds a config.json.")


def _require_causal_architecture(source: str, config: Any) -> None:
    """transformers would load BERT or half of BART as a causal model, with only a warning."""
    from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, MODEL_FOR_MASKED_LM_MAPPING

    kind = type(config)
    is_masked = kind in MODEL_FOR_MASKED_LM_MAPPING and not getattr(config, "is_decoder", False)
    if kind not in MODEL_FOR_CAUSAL_LM_MAPPING or is_masked or config.is_encoder_decoder:
        raise CannotMeasure(
            f"{source} is a {config.model_type} model, not a causal one. {CAUSAL_MODEL_HINT}"
        )


def _require_matching_tokenizer(source: str, model: LanguageModel) -> None:
    """Without its files, transformers makes a tokenizer that knows no words."""
    known = model.network.get_input_embeddings().num_embeddings
    if len(set(model.tokens(PROBE_TEXT))) < 3 or model.tokenizer.vocab_size > known:
        raise CannotMeasure(f"{source} lacks its own tokenizer. Save that in the same folder.")


def _require_causal_attention(source: str, model: LanguageModel) -> None:
    """A model that sees the token it is asked for would seem to know every document."""
    first, *rest = model.tokens(PROBE_TEXT)[: model.context]
    changes = (model.logits([first, *rest]) - model.logits([first, *[first] * len(rest)])).abs()
    if changes[0].max() > ROUNDING_SHARE * changes.max():
        raise CannotMeasure(
            f"{source} reads ahead in a text, so it is not causal. {CAUSAL_MODEL_HINT}"
        )
