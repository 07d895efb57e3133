"""The small file system that holds the station's data. The run makes it, and alone sees it."""

import contextlib
import fcntl
import os
import struct
import subprocess
import sys

from harness import until

EXT4_IOC_SHUTDOWN = 0x8004587D
NO_LOG_FLUSH = 2
LOOP_DEVICES = 7  # their major number


class Volume:
    """`kind` is "tmpfs", "ext4" for one in an image file, or None for a plain folder."""

    def __init__(self, folder, kind):
        self.path = folder / "volume"
        self.path.mkdir()
        self._kind = kind
        self._filler = self.path / "filler"
        self._mount = ["mount", "-t", "tmpfs", "-o", "size=400m", "-", self.path]
        if kind == "ext4":
            image = folder / "image"
            subprocess.run(["mkfs.ext4", "-q", "-m0", image, "400m"], check=True, stdout=sys.stderr)
            self._mount = ["mount", "-o", "loop", image, self.path]
        if kind:
            subprocess.run(self._mount, check=True)

    def fill(self):
        """Take every free byte."""
        assert self.path.is_mount()
        with contextlib.suppress(OSError), self._filler.open("ab", buffering=0) as file:
            while file.write(bytes(1 << 20)):
                pass

    def make_room(self):
        self._filler.unlink()

    def lose_power(self):
        """Shut the file system down without flushing it, so that what was not synced is lost."""
        descriptor = os.open(self.path, os.O_RDONLY)
        assert os.major(os.fstat(descriptor).st_dev) == LOOP_DEVICES and self.path.is_mount()
        fcntl.ioctl(descriptor, EXT4_IOC_SHUTDOWN, struct.pack("I", NO_LOG_FLUSH))
        os.close(descriptor)

    def mount_again(self):
        until(lambda: not subprocess.run(["umount", self.path]).returncode)
        subprocess.run(self._mount, check=True)

    def close(self):
        if self._kind:
            subprocess.run(["umount", "--lazy", self.path], check=True)
