"""Text in the encodings that Windows, spreadsheets and MetaTrader write, as UTF-8."""

from contextlib import suppress

from cvn_assets.errors import InputError

# Given a free choice, the library takes a table's few accents for Japanese or Cyrillic.
_ENCODINGS = ["utf_16", "cp1252"]
_MOST_CHAOS = 0.75
"""How unlike prose the text may be. The library's own 0.2 refuses prices with a currency sign."""


def as_utf8(content: bytes, source: str) -> bytes:
    with suppress(UnicodeDecodeError):
        content.decode()
        return content

    from charset_normalizer import from_bytes

    match = from_bytes(content, cp_isolation=_ENCODINGS, threshold=_MOST_CHAOS).best()
    # UTF-8 with a stray byte also passes for Windows-1252, with every accent garbled.
    if match is None or not (match.bom or content.decode(errors="ignore").isascii()):
        raise not_text(source)
    return str(match).encode()


def not_text(source: str) -> InputError:
    return InputError(
        f"{source} is not UTF-8, UTF-16 or Windows-1252 text, nor a known table format; save it as CSV UTF-8"
    )
