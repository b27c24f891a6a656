"""The share of a large fit's work that runs on one thread, and the most that more cores could gain.

    python benchmarks/serial_share.py [--areas 10000] [--terms "vary(x1 + x2)"] [--cores 8] [--where]

It measures CPU time, so the machine need not have that many cores. Work that is shared out counts as taking its
longest job or an even share of all, whichever is longer. --where lists the functions that the serial time is spent in.
"""

import argparse
import sys
import threading
import time
from collections import Counter
from pathlib import Path

from simulate import area_panel

import geovary as gv
from geovary.sparse import threads


class Account:
    def __init__(self):
        self.shared = self.longest_path = 0.0
        self.serial, self.since, self._each = Counter(), time.thread_time(), threads.each

    def each(self, function, jobs, most=None):
        count = min(threads.allowed(), len(jobs), most or len(jobs))
        if count <= 1:
            return self._each(function, jobs, most)
        seconds = []

        def timed(job):
            start = time.thread_time()
            result = function(job)
            seconds.append(time.thread_time() - start)
            return result

        self.book(sys._getframe(1))
        self.since = None
        try:
            return self._each(timed, jobs, most)
        finally:
            self.shared += sum(seconds)
            self.longest_path += max(*seconds, sum(seconds) / count)
            self.since = time.thread_time()

    def book(self, frame, *_):
        """Charges the serial time since the last call to the function of ours that is running."""
        if self.since is None or threading.current_thread() is not threading.main_thread():
            return
        while frame.f_back and "geovary" not in frame.f_code.co_filename:
            frame = frame.f_back
        now = time.thread_time()
        self.serial[f"{Path(frame.f_code.co_filename).stem}.{frame.f_code.co_qualname}"] += now - self.since
        self.since = now


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--areas", type=int, default=10_000)
    parser.add_argument("--periods", type=int, default=10)
    parser.add_argument("--terms", default="vary(x1 + x2)")
    parser.add_argument("--cores", type=int, default=8)
    parser.add_argument("--where", action="store_true")
    given = parser.parse_args()
    table, polygons = area_panel(given.areas, given.periods)
    options = {
        "space": gv.Areas(polygons, id="id"),
        "time": "year",
        "family": "nbinom2",
        "threads": given.cores,
    }
    gv.fit("cases ~ x1", table.head(50), family="nbinom2")  # loads the kernels

    account = Account()
    threads.each = account.each
    if given.where:
        sys.setprofile(lambda frame, event, _: event == "return" and account.book(frame))
    gv.fit(f"cases ~ offset(log(pop)) + {given.terms}", table, **options)
    sys.setprofile(None)
    account.book(sys._getframe())
    serial = account.serial.total()
    total = serial + account.shared
    print(f"{total:.1f} CPU s, of which {serial / total:.1%} on one thread")
    print(f"{given.cores} cores could be {total / (serial + account.longest_path):.1f} times as fast as one")
    for name, seconds in account.serial.most_common(20 * given.where):
        print(f"{seconds:7.2f} {name}")


if __name__ == "__main__":
    main()
