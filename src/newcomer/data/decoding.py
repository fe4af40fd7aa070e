"""From a file's bytes to UTF-8 text with plain line ends: the one place for encodings."""

import codecs

from newcomer.core.errors import InputError, warn
from newcomer.data.files import File

# What Windows and its spreadsheets save, around the world.
_USUAL = (
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("cp932", "gb18030", "cp949", "big5"),
)
_SAMPLE = 200_000
# A stray é or £ suits every code page about equally, and the commonest is then the likeliest.
_LEAST_CONFIDENCE = 0.015
_CURE = 'Name its encoding with --encoding, or save it as "CSV UTF-8".'


def read_text(file: File, encoding: str | None = None) -> bytes:
    """`encoding` holds only for a file that is not UTF-8, so that a folder may mix the two."""
    text = file.read()
    odd = 0 if b"\0" in text else _first_fault(text)
    if odd is not None:
        text = _recoded(text, odd, encoding, file)
    text = text.removeprefix(codecs.BOM_UTF8)
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if odd is not None and b"\0" in text:
        cause = "this holds a NUL character, so it is binary data or damaged text"
        cure = "Remove it, or give the file the ending of its format, such as .xlsx or .gz."
        raise InputError(cause, cure, file, _line_at(file, text, text.index(b"\0")))
    return text


def _first_fault(text: bytes) -> int | None:
    try:
        text.isascii() or text.decode()
    except UnicodeDecodeError as error:
        return error.start
    return None


def _recoded(text: bytes, odd: int, given: str | None, file: File) -> bytes:
    sample = text[:_SAMPLE] if b"\0" in text else _telling_lines(text, odd)
    found = _encoding_of(sample)
    is_wide = found.lower().startswith("utf")
    if not is_wide and b"\0" in text and not given:
        return text
    encoding = found if is_wide or not given else given
    if not (is_wide or given) and _is_mostly_utf8(text):
        cause = "this line is not UTF-8, and the file is in no other one encoding"
        raise InputError(cause, _CURE, file, _line_at(file, text, odd))
    try:
        decoded = text.decode(encoding)
    except UnicodeDecodeError as error:
        cause = f"the text's encoding is neither UTF-8 nor {encoding}"
        raise InputError(cause, _CURE, file, _line_at(file, text, error.start)) from None
    if not (is_wide or given):
        example = sample.decode(encoding, "replace").splitlines()[0][:80]
        warn(
            f"{file} is not UTF-8, and is read as {encoding}. So line {_line_at(file, text, odd)} "
            f"has {example!r}. If that is wrong, name the encoding with --encoding."
        )
    return decoded.encode(errors="replace")


def _telling_lines(text: bytes, odd: int) -> bytes:
    """Plain ASCII, which most of a long file is, says nothing of its code page."""
    start = text.rfind(b"\n", 0, odd) + 1
    lines = text[start : odd + 50 * _SAMPLE].split(b"\n")
    return b"\n".join(line for line in lines if not line.isascii())[:_SAMPLE]


def _encoding_of(sample: bytes) -> str:
    import chardet

    found = chardet.detect(sample, include_encodings=_USUAL)
    return (found["confidence"] >= _LEAST_CONFIDENCE and found["encoding"]) or "cp1252"


def _is_mostly_utf8(text: bytes) -> bool:
    """To read such a file in a code page would spoil its good lines."""
    decoded = text.decode(errors="replace")
    beyond_ascii = len(decoded) - len(decoded.encode("ascii", "ignore"))
    return beyond_ascii >= 2 * decoded.count("\ufffd")


def _line_at(file: File, text: bytes, place: int) -> int:
    return text.count(b"\n", 0, place) + 1 + file.skipped
