"""Creates the stale temporary file of an atomic write that was killed."""

import signal
import subprocess
import sys


def kill_during_write(file):
    """Return the temporary file that a process leaves when it gets SIGKILL while it replaces `file`."""
    program = (
        "import os, pathlib, sys\n"
        "from generator.utils.files import replace_atomically\n"
        "with replace_atomically(pathlib.Path(sys.argv[1])) as temporary_file:\n"
        "    temporary_file.write_text('partial')\n"
        "    os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", program, file]).returncode == -signal.SIGKILL
    (temporary_file,) = file.parent.glob(".*.part")
    return temporary_file
