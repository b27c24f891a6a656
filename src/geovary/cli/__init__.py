"""The command line. Nothing heavy is imported until a command runs, so that --help is instant."""

import sys

from geovary.cli.commands import geovary
from geovary.cli.process import prepare_process


def main(arguments: list[str] | None = None) -> None:
    prepare_process()
    geovary.main(sys.argv[1:] if arguments is None else arguments, "geovary", windows_expand_args=False)
