"""The user's choice of language."""

from contextlib import AbstractContextManager

from geovary.errors import GeovaryError
from geovary.translation import LANGUAGES, current_language, current_rewording, speaking


def language(code: str | None) -> AbstractContextManager[None]:
    """Within a `with` block, findings, checks, captions, figures and reports are written in this language.

    Column names and verdicts in tables stay as they are, since programs read them.

    Args:
        code: "en" for English or "zh" for Simplified Chinese. None keeps the language in use.

    Returns:
        A context manager.

    Example:
        >>> with gv.language("zh"):
        ...     print(fit.findings())
    """
    if code is not None and code not in list(LANGUAGES):
        raise GeovaryError(f"language must be 'en' (English) or 'zh' (Simplified Chinese), not {code!r}.")
    return speaking(code or current_language(), current_rewording())
