"""A folder that no rename from a test's own folder can reach."""

import os
import tempfile


def other_file_system():
    """A temporary folder, as a context manager. It is an ordinary one where there is no other."""
    return tempfile.TemporaryDirectory(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None)
