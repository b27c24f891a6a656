"""Measuring in a fresh process, so that the peak memory is that of one job."""

import json
import resource
import subprocess
import sys


def peak_megabytes():
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit)


def in_own_process(script, name):
    """The line of JSON that `script --alone name` ends with."""
    done = subprocess.run([sys.executable, script, "--alone", name], stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout.splitlines()[-1])
