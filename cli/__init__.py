"""The command line. Each command parses, calls `explain` or `projector`, and prints.

Heavy imports happen inside the commands that need them.
"""

from .main import main

__all__ = ["main"]
