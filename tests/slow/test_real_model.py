"""The gateway's token counts against those that a real server, llama.cpp, keeps for itself."""

import json
import os
import re
import socket
import subprocess
import sys
from contextlib import suppress

import pytest
import urllib3
from huggingface_hub import snapshot_download

from benchmark.sandbox.access import Api, Route
from tests import needs
from tests.gateways import Run, model_access
from tests.site import wait_for

pytestmark = pytest.mark.integration

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# conda-forge's llama.cpp comes without its converter, so this writes the one architecture we need.
CONVERT = r"""
import json, sys
from pathlib import Path
import gguf
from safetensors.torch import load_file

folder = Path(sys.argv[1])
read = lambda name: json.loads((folder / name).read_text())
config, tokenizer = read("config.json"), read("tokenizer.json")
file = gguf.GGUFWriter(sys.argv[2], "llama")
file.add_block_count(config["num_hidden_layers"])
file.add_context_length(config["max_position_embeddings"])
file.add_embedding_length(config["hidden_size"])
file.add_feed_forward_length(config["intermediate_size"])
file.add_head_count(config["num_attention_heads"])
file.add_head_count_kv(config["num_key_value_heads"])
file.add_layer_norm_rms_eps(config["rms_norm_eps"])
file.add_rope_freq_base(config["rope_theta"])

vocabulary = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
special = {each["content"] for each in tokenizer["added_tokens"]}
file.add_tokenizer_model("gpt2")
file.add_tokenizer_pre("smollm")
file.add_token_list(vocabulary)
file.add_token_types([3 if token in special else 1 for token in vocabulary])
gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(file)

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
width = config["hidden_size"] // config["num_attention_heads"]
for name, weights in load_file(folder / "model.safetensors").items():
    if name.endswith(("q_proj.weight", "k_proj.weight")):  # llama.cpp rotates neighbours
        halves = weights.reshape(-1, 2, width // 2, weights.shape[1])
        weights = halves.transpose(1, 2).reshape(weights.shape)
    array = (weights.float() if weights.dim() == 1 else weights.half()).numpy()
    file.add_tensor(names.get_name(name, try_suffixes=[".weight"]), array)
file.write_header_to_file()
file.write_kv_data_to_file()
file.write_tensors_to_file()
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    create = [needs.program("micromamba"), "create", "--yes", "--quiet", "--channel", "conda-forge"]
    subprocess.run([*create, "--prefix", folder / "env", "llama.cpp=*=cpu*"], check=True)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target"]
    subprocess.run([*pip, folder / "gguf", "gguf"], check=True)
    weights = snapshot_download(MODEL, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    convert = [sys.executable, "-c", CONVERT, weights, folder / "model.gguf"]
    subprocess.run(convert, env=os.environ | {"PYTHONPATH": str(folder / "gguf")}, check=True)

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    serve = [folder / "env/bin/llama-server", "--model", folder / "model.gguf", "--port", str(port)]

    def is_ready():
        with suppress(urllib3.exceptions.HTTPError):
            return urllib3.request("GET", f"{url}/health", retries=False).status == 200

    with subprocess.Popen([*serve, "--metrics", "--threads", "1", "--log-disable"]) as process:
        try:
            wait_for(is_ready, "llama-server")
            yield url
        finally:
            process.terminate()


def own_counts(url):
    """The prompt tokens that it has evaluated, which leaves out cached ones, and those it wrote."""
    text = urllib3.request("GET", f"{url}/metrics").data.decode()
    names = ("prompt_tokens_total", "tokens_predicted_total")
    return [int(re.search(rf"^llamacpp:{name} (\d+)", text, re.MULTILINE)[1]) for name in names]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", ["chat/completions", "completions", "responses", "messages"])
def test_the_gateway_counts_what_the_server_counts(tmp_path, server, path, stream):
    question = "What is the capital of France?"
    body = {
        "completions": {"prompt": "The capital of France is", "max_tokens": 24},
        "responses": {"input": question, "max_output_tokens": 24},
    }.get(path, {"messages": [{"role": "user", "content": question}], "max_tokens": 24})
    api, base_url = (Api.ANTHROPIC, server) if path == "messages" else (Api.OPENAI, f"{server}/v1")
    routes = {"small": Route(api, base_url, "small", "")}

    before = own_counts(server)
    with Run(tmp_path, model_access("", routes=routes)) as run:
        assert run.post(f"/v1/{path}", model="small", temperature=0, stream=stream, **body).data
        [line], used = run.transcript, run.usage.models["small"]
    theirs = [now - then for now, then in zip(own_counts(server), before, strict=True)]

    print(path, stream, line["tokens"], theirs)
    assert "Paris" in json.dumps(line["response"])
    assert [used.input_tokens - line["tokens"]["cache_read"], used.output_tokens] == theirs
    assert not used.estimated_calls
