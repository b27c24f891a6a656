"""A font for the scripts that Matplotlib's own lacks, and that a reader's computer may lack too."""

import re
from collections.abc import Iterable

# Chinese, Japanese and Korean, with their punctuation and full-width forms.
_EAST_ASIAN = re.compile(
    "[\u1100-\u11ff\u2e80-\ud7ff\uf900-\ufaff\ufe30-\ufe4f\uff00-\uffef\U00020000-\U0003ffff]"
)

SIMPLIFIED_CHINESE = 2  # its place in the collection


def east_asian(texts: Iterable[str]) -> set[str]:
    return set(_EAST_ASIAN.findall("".join(texts)))


def font_file() -> str:
    """Noto Sans CJK, under the SIL Open Font License."""
    from noto_cjk_sans_otc import FONT_PATH

    return str(FONT_PATH)
