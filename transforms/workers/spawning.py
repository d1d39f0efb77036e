"""Start a worker process that shares a pipe and a file with its parent, on POSIX and on Windows."""

import os
import subprocess
import sys
from multiprocessing import connection

if sys.platform == "win32":
    import msvcrt

    Channel = connection.PipeConnection

    def spawn_worker(arguments: list[str], env: dict[str, str], channel: Channel, fd: int) -> subprocess.Popen[bytes]:
        handles = [channel.fileno(), msvcrt.get_osfhandle(fd)]
        for handle in handles:
            os.set_handle_inheritable(handle, True)
        # A virtual environment's python.exe is only a wrapper. The base interpreter is the process to monitor and kill.
        return subprocess.Popen(
            [getattr(sys, "_base_executable", sys.executable), *arguments, *map(str, handles)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            env=env | {"__PYVENV_LAUNCHER__": sys.executable},
            startupinfo=subprocess.STARTUPINFO(lpAttributeList={"handle_list": handles}),
            creationflags=subprocess.CREATE_NEW_PROCESS_GROUP,
        )

    def open_inherited_handles(channel: int, file: int) -> tuple[Channel, int]:
        return Channel(channel), msvcrt.open_osfhandle(file, os.O_RDWR)

else:
    Channel = connection.Connection

    def spawn_worker(arguments: list[str], env: dict[str, str], channel: Channel, fd: int) -> subprocess.Popen[bytes]:
        handles = [channel.fileno(), fd]
        return subprocess.Popen(
            [sys.executable, *arguments, *map(str, handles)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            env=env,
            pass_fds=handles,
            start_new_session=True,  # Only the parent handles Ctrl-C. In a worker it would be recorded as a crash.
        )

    def open_inherited_handles(channel: int, file: int) -> tuple[Channel, int]:
        """Return the pipe and the file descriptor for the two handles that `spawn_worker` appends to `arguments`."""
        return Channel(channel), file
