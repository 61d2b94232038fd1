"""Bytes to text."""


def decode(data: bytes) -> str:
    """Text that was saved as UTF-8, UTF-16 or in a Western code page. Any bytes give some text."""
    from charset_normalizer import from_bytes

    # Rows of digits look like noise to the library, so no text is too messy.
    return str(from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252", "latin_1"], threshold=100).best())
