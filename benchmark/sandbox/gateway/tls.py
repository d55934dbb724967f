"""Reading which server a TLS client asks for. That much is sent in the clear."""

from io import BufferedIOBase, BytesIO

HANDSHAKE, CLIENT_HELLO = b"\x16\x03", b"\x01"
SERVER_NAME, ENCRYPTED_HELLO = b"\x00\x00", b"\xfe\x0d"
VERSION_AND_RANDOM_BYTES = 34


def read_hello(stream: BufferedIOBase) -> tuple[bytes, str | None]:
    """The first record, and its server's name if it is a whole hello that names just one."""
    record = stream.read(5)
    if not record.startswith(HANDSHAKE):
        return record, None
    record += stream.read(int.from_bytes(record[3:]))
    try:
        return record, _server_name(BytesIO(record[5:]))
    except ValueError:
        return record, None


def _server_name(message: BytesIO) -> str | None:
    if message.read(1) != CLIENT_HELLO:
        return None
    hello = _field(message, 3)
    hello.read(VERSION_AND_RANDOM_BYTES)
    for length_bytes in (1, 2, 1):  # the session, the ciphers and the compressions
        _field(hello, length_bytes)
    extensions, names = _field(hello, 2), []
    while kind := extensions.read(2):
        content = _field(extensions, 2)
        if kind == ENCRYPTED_HELLO:  # it would hide the real name
            return None
        listed = _field(content, 2) if kind == SERVER_NAME else BytesIO()
        while listed.read(1):
            names.append(_field(listed, 2).read().decode("ascii").lower())
    return names[0] if len(names) == 1 else None


def _field(stream: BytesIO, length_bytes: int) -> BytesIO:
    length = int.from_bytes(stream.read(length_bytes))
    if len(content := stream.read(length)) != length:
        raise ValueError("The field is cut short.")
    return BytesIO(content)
