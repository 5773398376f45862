import sys

from bayescheck.cli import console

sys.exit(console())
