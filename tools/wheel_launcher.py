#!python
"""Starts the command, which the wheel keeps beside its libraries. auditwheel's own launcher looks only in the
interpreter's folder, and misses an installation made with --target or --user."""

import os
import signal
import sys

if __name__ == "__main__":
    beside = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
    for folder in (beside, *sys.path):
        command = os.path.join(folder, "voxelmill.scripts", "voxelmill")
        if os.path.isfile(command):
            # Python ignores it, and the command would inherit that.
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            os.execv(command, sys.argv)
    sys.exit("voxelmill: the command's files were not found; add the folder of the package to PYTHONPATH")
