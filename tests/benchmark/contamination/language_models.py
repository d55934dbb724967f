"""distilgpt2, and the plainest way of asking it for a token's probability."""

from importlib.util import find_spec

from tests import needs

DISTILGPT2 = "distilbert/distilgpt2"


def download():
    """The model's folder in Hugging Face's cache."""
    needs.integration("a model hub")
    if not (find_spec("torch") and find_spec("transformers")):
        needs.lacking("torch and transformers are not installed (run `make familiarity`)")
    from huggingface_hub import snapshot_download

    wanted = ["config.json", "model.safetensors", "tokenizer*.json", "vocab.json", "merges.txt"]
    try:
        return snapshot_download(DISTILGPT2, allow_patterns=wanted)
    except OSError as error:
        needs.lacking(f"{DISTILGPT2} cannot be downloaded: {error}")


def save_untrained(folder, *, context):
    """A tiny model with distilgpt2's tokenizer."""
    source = download()
    from transformers import GPT2Config, GPT2LMHeadModel, GPT2Tokenizer

    config = GPT2Config(n_positions=context, n_embd=8, n_layer=1, n_head=1)
    GPT2LMHeadModel(config).save_pretrained(folder)
    GPT2Tokenizer.from_pretrained(source).save_pretrained(folder)


class Reference:
    """Shares no code with the product: transformers' own loss does the shifting and the picking."""

    def __init__(self, folder):
        from transformers import GPT2LMHeadModel, GPT2Tokenizer

        self.network = GPT2LMHeadModel.from_pretrained(folder)
        self.tokenizer = GPT2Tokenizer.from_pretrained(folder)

    def tokens(self, text):
        return self.tokenizer.encode(f"<|endoftext|>{text}")

    def probability_of_last(self, tokens):
        import torch

        only_the_last = [-100] * (len(tokens) - 1) + tokens[-1:]
        with torch.no_grad():
            loss = self.network(torch.tensor([tokens]), labels=torch.tensor([only_the_last])).loss
        return float(torch.exp(-loss))

    def probabilities(self, text):
        """Of the first 1,000 tokens, in one pass."""
        import torch

        tokens = torch.tensor(self.tokens(text)[:1001])
        with torch.no_grad():
            logits = self.network(tokens[None]).logits[0, :-1]
        losses = torch.nn.functional.cross_entropy(logits, tokens[1:], reduction="none")
        return torch.exp(-losses).tolist()
