import io

import pytest

from benchmark.sandbox import masking


@pytest.mark.parametrize("block_bytes", [1, 5, 7, 16, 1000])
def test_a_secret_is_masked_wherever_a_block_ends(monkeypatch, block_bytes):
    monkeypatch.setattr(masking, "BLOCK_BYTES", block_bytes)
    secrets = ["abcdef", "abcdefghij"]
    for padding in range(20):
        text = "." * padding + "abcdefghijabcdef abcde abcdefghi"
        masked = b"".join(masking.masked_blocks(io.BytesIO(text.encode()), secrets))
        assert masked.decode() == "." * padding + "[secret][secret] abcde [secret]ghi"
