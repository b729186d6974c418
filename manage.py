#!/usr/bin/env python
"""Django's commands, on the site in JOBSITE_HOME. The same as `jobsite manage`."""

import sys

from jobsite.site.cli import main

if __name__ == "__main__":
    sys.exit(main(["manage", *sys.argv[1:]]))
