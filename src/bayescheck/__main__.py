import sys

from bayescheck.cli import main

sys.exit(main())
