"""The command line. Only this package prints or exits.

Each command is a module with `add_arguments(parser)` and `run(arguments) -> exit code`. It imports
the rest of liverflow inside `run`, so that help comes at once.
"""

from liverflow.cli.program import main, run_and_exit

__all__ = ["main", "run_and_exit"]
