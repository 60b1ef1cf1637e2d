#!/usr/bin/env python
"""The same command as `mmevit test`."""

import sys
from pathlib import Path

if __name__ == '__main__':
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # this checkout's mmevit
    from mmevit_command import main

    sys.exit(main(['test', *sys.argv[1:]]))
