import re
from pathlib import Path

from geovary import limits


def test_the_manual_states_every_limit_at_its_value():
    page = (Path(__file__).parents[2] / "docs" / "limits.md").read_text(encoding="utf-8")
    stated = {
        name: int(value.replace(",", "")) for value, name in re.findall(r"\| ([\d,]+) \| `(\w+)`", page)
    }
    assert stated == {name: value for name, value in vars(limits).items() if name.isupper()}
