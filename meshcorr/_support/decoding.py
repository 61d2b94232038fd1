"""Bytes to text."""


def decode(data: bytes) -> str:
    """Text that was saved as UTF-8, UTF-16 or in a Western code page. Any bytes give some text."""
    from charset_normalizer import from_bytes

    # Rows of digits mislead the library's statistics. With one byte to judge by, the first that decodes wins.
    encodings = ["utf_8", "utf_16", "cp1252", "latin_1"]
    return str(from_bytes(data, steps=1, chunk_size=1, cp_isolation=encodings, threshold=100).best())
