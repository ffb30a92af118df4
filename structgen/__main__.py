import sys

from structgen.cli.main import main

sys.exit(main())
