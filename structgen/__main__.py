"""Runs the `structgen` command as `python -m structgen`."""

import sys

from structgen.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
