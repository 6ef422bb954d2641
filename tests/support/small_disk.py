"""A real file system of a few megabytes, in a mount namespace that only one test can see."""

import errno
import os
import shlex
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

MB = 1024 * 1024
AS_ORDINARY_USER = ("unshare", "--map-user=1000", "--map-group=1000")


class SmallDisk:
    def __init__(self, holder, mount_point):
        self._enter = ("nsenter", "-t", str(holder.pid), "-U", "-m", "--preserve-credentials")
        self._mount_point = mount_point
        self.root = Path(f"/proc/{holder.pid}/root{mount_point}")  # as the test reaches it

    @property
    def free(self):
        return shutil.disk_usage(self.root).free

    def fill(self, leave=0):
        with open(self.root / "filler", "ab", buffering=0) as filler:
            try:
                while (excess := self.free - leave) > 0:
                    filler.write(bytes(min(excess, MB)))
            except OSError as error:
                assert error.errno == errno.ENOSPC

    def remount(self, option):
        command = ["mount", "-o", f"remount,bind,{option}", self._mount_point]
        subprocess.run([*self._enter, *command], check=True)

    def launcher(self, product):
        """A script that runs the product in the namespace, with no privileges."""
        inside = [
            *self._enter,
            *AS_ORDINARY_USER,
            "env",
            "-C",
            str(product.folder),
            product.command,
        ]
        script = product.root / "on-small-disk"
        script.write_text(f'#!/bin/sh\nexec {shlex.join(inside)} "$@"\n')
        script.chmod(0o755)
        return str(script)


@contextmanager
def small_disk(product, megabytes):
    """The product's data folder is such a disk. The test is skipped where none can be mounted."""
    if not (shutil.which("unshare") and shutil.which("nsenter")):
        pytest.skip("there are no mount namespaces here")
    product.home.mkdir()
    mount = f'mount -t tmpfs -o size={megabytes}m none "$0"'
    script = f"{mount} && {shlex.join(AS_ORDINARY_USER)} true && echo mounted && read _"
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, product.home]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env={"PATH": os.environ["PATH"]}, **pipes) as holder:
        if not holder.stdout.readline():
            pytest.skip("this user may not mount a file system")
        disk = SmallDisk(holder, product.home)
        product.command = disk.launcher(product)
        yield disk
