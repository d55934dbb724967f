"""Loading a Hugging Face model, and refusing one whose probabilities would mean nothing.

torch and transformers are an optional extra, so they are imported only when needed.
"""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from benchmark.contamination.errors import CannotMeasure
from benchmark.contamination.language_model import LanguageModel

CONTEXT_SETTINGS = ("max_position_embeddings", "max_seq_len", "context_length")
PROBE = "The quick brown fox jumps over the lazy dog, and then it goes home to sleep."
ROUNDING_SHARE = 0.05  # of a token's effect on later ones, that it may seem to have on earlier ones
WANTED = (
    "Familiarity needs a base model that predicts the next token, such as distilbert/distilgpt2."
)


def load_model(
    source: str, *, device: str | None = None, dtype: str | None = None
) -> LanguageModel:
    """From a folder or a name on the Hub, onto a GPU if there is one. Runs none of its code."""
    if not (find_spec("torch") and find_spec("transformers")):
        raise CannotMeasure(
            "Measuring familiarity needs torch and transformers. In Medalboard's checkout, run "
            '`make familiarity` or `pip install ".[familiarity]"`.'
        )
    from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

    place = _device(device)
    # Most CPUs emulate 16-bit arithmetic, many times more slowly.
    dtype = dtype or ("float32" if place.type == "cpu" else "auto")
    with _loading(source):
        _require_model_folder(source)
        config = AutoConfig.from_pretrained(source, trust_remote_code=False)
        _require_causal_kind(source, config)  # before its weights are downloaded
        tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        network, report = AutoModelForCausalLM.from_pretrained(
            source,
            trust_remote_code=False,
            attn_implementation="eager",  # or its configuration could name a kernel to download
            dtype=dtype,
            output_loading_info=True,
        )
        if missing := sorted(report["missing_keys"]):
            raise CannotMeasure(f"{source} has no weights for {missing[0]}. {WANTED}")
        model = LanguageModel(network.to(place).eval(), tokenizer, _context(config))
        _require_fitting_tokenizer(source, model)
        _require_blind_to_later_tokens(source, model)
    return model


@contextmanager
def _loading(source: str) -> Iterator[None]:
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
            f"Hub (with HF_TOKEN set, if it is gated). The cause: {_briefly(error)}"
        ) from error
    finally:
        logging.set_verbosity(verbosity)


def _briefly(error: Exception) -> str:
    return textwrap.shorten(str(error), 300, placeholder="…") or type(error).__name__


def _device(name: str | None) -> Any:
    import torch

    if name is None:
        usable = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
        name = next(filter(usable.get, usable), "cpu")
    try:
        torch.ones(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise CannotMeasure(
            f"torch cannot use the device {name}. Try cpu. The cause: {_briefly(error)}"
        ) from error
    return torch.device(name)


def _context(config: Any) -> int | None:
    """None for a model that has no fixed limit."""
    sizes = (getattr(config.get_text_config(), name, None) for name in CONTEXT_SETTINGS)
    return next((size for size in sizes if isinstance(size, int) and size > 0), None)


def _require_model_folder(source: str) -> None:
    """For what is plainly a path, so that a slip in it is never sent to the Hub."""
    is_path = not source or source.startswith((".", "/", "~")) or source.count("/") > 1
    folder = Path(source)
    if (is_path or folder.exists()) and not (folder / "config.json").is_file():
        raise CannotMeasure(f"'{source}' is not a model's folder, which holds a config.json.")


def _require_causal_kind(source: str, config: Any) -> None:
    """transformers would load BERT or half of BART as a causal model, with only a warning."""
    from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, MODEL_FOR_MASKED_LM_MAPPING

    kind = type(config)
    is_masked = kind in MODEL_FOR_MASKED_LM_MAPPING and not getattr(config, "is_decoder", False)
    if kind not in MODEL_FOR_CAUSAL_LM_MAPPING or is_masked or config.is_encoder_decoder:
        raise CannotMeasure(f"{source} is a {config.model_type} model, not a causal one. {WANTED}")


def _require_fitting_tokenizer(source: str, model: LanguageModel) -> None:
    """Without its files, transformers makes a tokenizer that knows no words."""
    known = model.network.get_input_embeddings().num_embeddings
    if len(set(model.tokens(PROBE))) < 3 or model.tokenizer.vocab_size > known:
        raise CannotMeasure(f"{source} lacks its own tokenizer. Save that in the same folder.")


def _require_blind_to_later_tokens(source: str, model: LanguageModel) -> None:
    """A model that sees the token it is asked for would seem to know every document."""
    first, *rest = model.tokens(PROBE)[: model.context]
    changes = (model.logits([first, *rest]) - model.logits([first, *[first] * len(rest)])).abs()
    if changes[0].max() > ROUNDING_SHARE * changes.max():
        raise CannotMeasure(f"{source} reads ahead in a text, so it is not causal. {WANTED}")
