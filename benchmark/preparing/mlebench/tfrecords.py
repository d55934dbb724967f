"""Reading and writing TFRecord files of `tf.train.Example`, without TensorFlow."""

import struct
from collections.abc import Iterator
from pathlib import Path

import google_crc32c

from benchmark.preparing.mlebench.download import Source

KAGGLE_TEST_FEATURES = (b"image", b"image_name")


def tfrecord_image_names(shard: Source) -> Iterator[str]:
    for features in _examples(shard):
        [value] = _fields(features[b"image_name"], 2)
        yield _fields(_fields(value, 1)[0], 1)[0].decode()


def write_unlabelled(shard: Source, target: Path) -> None:
    """Copy a shard with only the features that Kaggle's own test shards have."""
    with target.open("xb") as file:
        for features in _examples(shard):
            kept = b"".join(_first_field(features[name]) for name in KAGGLE_TEST_FEATURES)
            example = _first_field(kept)
            for part in (struct.pack("<Q", len(example)), example):
                crc = google_crc32c.value(part)
                masked = ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF
                file.write(part + struct.pack("<I", masked))


def _examples(shard: Source) -> Iterator[dict[bytes, bytes]]:
    """Each example's features by name, as whole entries of its map."""
    with shard.open() as file:
        while header := file.read(12):  # the length, and its checksum
            example = file.read(struct.unpack("<Q4x", header)[0] + 4)[:-4]
            yield {_fields(entry, 1)[0]: entry for entry in _fields(_fields(example, 1)[0], 1)}


def _first_field(value: bytes) -> bytes:
    """Encode `value` as field 1 of a protocol buffer."""
    length, encoded = len(value), bytearray(b"\x0a")
    while length > 0x7F:
        encoded.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*encoded, length]) + value


def _fields(message: bytes, number: int) -> list[bytes]:
    """A field's values, in a protocol buffer whose fields are all bytes or messages."""
    values, at = [], 0
    while at < len(message):
        tag, at = _varint(message, at)
        length, at = _varint(message, at)
        if tag >> 3 == number:
            values.append(message[at : at + length])
        at += length
    return values


def _varint(message: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while message[at] & 0x80:
        value, shift, at = value | (message[at] & 0x7F) << shift, shift + 7, at + 1
    return value | message[at] << shift, at + 1
