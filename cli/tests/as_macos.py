"""Imported at start-up, it takes from a Python on Linux what macOS lacks.

Only kernelgate's own code is told that this is macOS, since its libraries are built for Linux.
"""

import builtins
import fcntl
import os
import select
import sys

_LINUX_ONLY = {
    os: "O_PATH O_TMPFILE copy_file_range eventfd fdatasync memfd_create pidfd_open pipe2 "
    "posix_fadvise posix_fallocate sched_getaffinity sched_setaffinity splice waitid",
    fcntl: "F_GETPIPE_SZ F_SETPIPE_SZ",
    select: "epoll",
}


def _called_by_kernelgate():
    frame = sys._getframe(2)
    while frame.f_globals.get("__name__", "").partition(".")[0] in ("pathlib", "ctypes"):
        frame = frame.f_back
    return frame.f_globals.get("__name__", "").startswith("kernelgate_")


class _Sys:
    platform = "darwin"

    def __getattr__(self, name):
        return getattr(sys, name)

    def __setattr__(self, name, value):
        setattr(sys, name, value)


def _import(name, *arguments, real=builtins.__import__, **options):
    if name == "sys" and _called_by_kernelgate():
        return _Sys()
    return real(name, *arguments, **options)


def _refuse(event, arguments):
    if event in ("open", "os.listdir", "os.scandir"):
        if str(arguments[0]).startswith(("/proc", "/sys", "/dev/shm")) and _called_by_kernelgate():
            raise FileNotFoundError(arguments[0])
    elif event == "ctypes.dlsym" and arguments[1] in ("prctl", "mallopt", "malloc_trim"):
        raise AttributeError(arguments[1])


if sys.platform == "linux":
    for module, names in _LINUX_ONLY.items():
        for name in names.split():
            vars(module).pop(name, None)
    builtins.__import__ = _import
    sys.addaudithook(_refuse)
