"""A real site whose home is a small tmpfs. It is mounted in a namespace of its own, which ends with the test."""

import os
import shlex
import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.running_site import JOBSITE

MB = 2**20
_AS_ROOT = os.geteuid() == 0


class SmallDisk:
    def __init__(self, holder, mount_point):
        self.home = mount_point / "home"
        self.from_outside = Path(f"/proc/{holder.pid}/root", *mount_point.parts[1:])
        user = [] if _AS_ROOT else ["--user", "--preserve-credentials"]
        self.program = launching(mount_point.parent, ["nsenter", f"--target={holder.pid}", "--mount", *user])
        self._filler = self.from_outside / "filler"

    @property
    def free(self):
        return shutil.disk_usage(self.from_outside).free

    def fill(self, leaving=0):
        with self._filler.open("ab", buffering=0) as filler, suppress(OSError):
            while (room := self.free - leaving) > 0:
                filler.write(bytes(min(room, MB)))

    def make_room(self):
        self._filler.unlink(missing_ok=True)

    def files(self, folder):
        return sorted(Path(at, name) for at, _, names in os.walk(self.from_outside / "home" / folder) for name in names)


@contextmanager
def small_disk(folder, megabytes):
    (mount_point := folder / "disk").mkdir()
    user = [] if _AS_ROOT else ["--map-current-user", "--keep-caps"]
    script = f'mount -t tmpfs -o size={megabytes}m small "$0" && echo mounted && exec cat'
    command = ["env", "unshare", "--mount", *user, "sh", "-c", script, mount_point]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as holder:
        if (said := holder.stdout.readline()) != b"mounted\n":
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"No file system can be mounted here: {said}")
        yield SmallDisk(holder, mount_point)


def launching(folder, prefix):
    """A `program` for a Site: `jobsite`, started through another command."""
    program = folder / "jobsite"
    program.write_text(f'#!/bin/sh\nexec {shlex.join([*prefix, str(JOBSITE)])} "$@"\n')
    program.chmod(0o755)
    return program
