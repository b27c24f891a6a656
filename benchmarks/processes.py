"""Measuring in a fresh process, so that the peak memory is that of one job."""

import json
import os
import resource
import subprocess
import sys
import time

GEOVARY = [sys.executable, "-m", "geovary"]


def peak_megabytes():
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit)


def cpu_seconds():
    """Ours, and that of the processes that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def run_quietly(command):
    """What it says is shown only if it fails."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        print(done.stderr, file=sys.stderr)
    done.check_returncode()


def seconds_of(command):
    wall, cpu = time.perf_counter(), cpu_seconds()
    run_quietly(command)
    return {"wall": time.perf_counter() - wall, "cpu": cpu_seconds() - cpu}


def in_own_process(script, name, **environment):
    """The line of JSON that `script --alone name` ends with."""
    command = [sys.executable, script, "--alone", name]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=True, env=os.environ | environment)
    return json.loads(done.stdout.splitlines()[-1])
