"""Random models against every public call. Prints each outcome that is neither finite nor a clear refusal.

python benchmarks/public_calls.py [--first 0] [--models 200] [--calls REGEX] [--refusals]
"""

import argparse
import re
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.public_calls import Outcomes, try_model


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--models", type=int, default=200)
    parser.add_argument("--calls", default="", help="only the calls whose names match")
    parser.add_argument("--refusals", action="store_true", help="also list each kind of refusal")
    given = parser.parse_args()

    outcomes = Outcomes()
    for seed in range(given.first, given.first + given.models):
        with tempfile.TemporaryDirectory() as folder:
            try_model(seed, Path(folder), outcomes, lambda name, _: re.search(given.calls, name))
    places = defaultdict(list)
    for place, fault in outcomes.faults:
        places[fault].append(place)
    for fault, (first, *others) in places.items():
        also = ", ".join(place.partition("(")[0].partition(":")[0] for place in others[:6])
        print(f"{fault}\n    seed {first}" + f"\n    and {len(others)} more: {also}" * bool(others))
    if given.refusals:
        kinds = Counter(re.sub(r"\d[\d.,]*", "N", text.splitlines()[0]) for text in outcomes.refusals)
        for text, count in sorted(kinds.items()):
            print(f"{count:5} {text}")
    print(
        f"{outcomes.fits} of {given.models} models fitted; {outcomes.results:,} finite results, "
        f"{len(outcomes.refusals):,} refusals, advice followed {outcomes.followed:,} times, "
        f"{len(outcomes.faults)} faults; {time.process_time():.0f} s of CPU"
    )
    return int(bool(outcomes.faults))


if __name__ == "__main__":
    sys.exit(main())
