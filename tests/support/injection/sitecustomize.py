"""Inject faults into each Python process that has this directory on its path and INJECTED_FAULTS set.

A rule runs the action `do`, a key of `_ACTIONS`, at the point `at`: a worker step (fetch, open, page, ocr, image,
extras, render, structure), a key of `_AUDIT_EVENTS`, "start" or "worker start".
`file`, `pages`, `engine`, `path` (a glob) and `mode` filter the matches. `skip` is the number of matches that each
process ignores, and `once` limits the rule to one match in total. An image rule applies only to its first image.
"""

import contextlib
import errno
import fnmatch
import importlib.machinery
import json
import os
import resource
import signal
import sys
import time
from collections import Counter

DIRECTORY = os.environ.get("INJECTED_FAULTS")
IS_WORKER = "transforms.workers" in sys.orig_argv
_AUDIT_EVENTS = {"file.open": ("open", 0), "file.rename": ("os.rename", 1)}
_matches = Counter()
_current = {}


def log_event(kind, **details):
    os.write(_log, json.dumps({"kind": kind, "pid": os.getpid(), **details}).encode() + b"\n")


def crash_process(_):
    os.kill(os.getpid(), signal.SIGSEGV)


def hang_process(_):
    time.sleep(600)


def leak_memory(rule):
    _current["allocation"] = b"x" * (300 << 20)
    hang_process(rule)


def raise_memory_error(_):
    raise MemoryError


def raise_error(_):
    raise ZeroDivisionError("words of the document")


def deny_access(_):
    raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))


def pause_process(_):
    while not os.path.exists(f"{DIRECTORY}/released"):
        time.sleep(0.02)


def kill_driver(rule):
    os.kill(_driver_pid, signal.SIGKILL)
    hang_process(rule)


def fill_disk(_):
    """Make all further file writes of this process fail."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64))


_ACTIONS = {
    "crash": crash_process,
    "hang": hang_process,
    "pause": pause_process,
    "sleep": lambda rule: time.sleep(rule["seconds"]),
    "leak_memory": leak_memory,
    "raise_memory_error": raise_memory_error,
    "raise_error": raise_error,
    "deny_access": deny_access,
    "kill_driver": kill_driver,
    "fill_disk": fill_disk,
}


def _is_first(name, value=""):
    """Return True if `value` is the first value that any process has recorded under `name`."""
    with contextlib.suppress(FileExistsError):
        os.symlink(f"is {value}", f"{DIRECTORY}/{name}")
    return os.readlink(f"{DIRECTORY}/{name}") == f"is {value}"


def apply_rules(point, page=None, engine=None, image=None, path="", mode=None):
    for number, rule in enumerate(_rules):
        attributes = {"at": point, "file": _current.get("file"), "engine": engine, "mode": mode}
        if any(rule.get(name, value) != value for name, value in attributes.items()):
            continue
        if page not in rule.get("pages", [page]) or not fnmatch.fnmatch(path, rule.get("path", "*")):
            continue
        _matches[number] += 1
        if _matches[number] <= rule.get("skip", 0):
            continue
        if image is not None and not _is_first(f"image-{number}", image):
            continue
        if rule.get("once") and not _is_first(f"once-{number}", (os.getpid(), _matches[number])):
            continue
        log_event(rule["do"], file=_current.get("file"), page=page)
        _ACTIONS[rule["do"]](rule)


def _on_audit_event(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo"):
        log_event("network", event=event)
    elif event == "subprocess.Popen":
        log_event("program", arguments=list(map(str, arguments[1])))
    elif event == "import" and arguments[0].startswith(("tesserocr", "transforms.ocr")):
        log_event("ocr import", module=arguments[0])
    for point, (audited, position) in _AUDIT_EVENTS.items():
        if event == audited:
            apply_rules(point, path=str(arguments[position]), mode=arguments[1] if event == "open" else None)


def _add_return_hook(owner, name, hook):
    original = getattr(owner, name)

    def wrapper(self, *arguments, **keywords):
        result = original(self, *arguments, **keywords)
        hook(result, *arguments)
        return result

    setattr(owner, name, wrapper)


def _patch_monitor(module):
    def on_step(failure_count, step, key=0, *_):
        point = step.name.lower()
        if point in ("page", "ocr"):
            log_event(point, file=_current["file"], page=key + 1)
        if point in ("open", "page"):
            # Until PDFium has failed, it opens the file and renders pages for the interpreter too.
            pdfium_attempts = module.MAX_ATTEMPTS + (point == "page")
            engine = {pdfium_attempts: "second", pdfium_attempts + 1: "third"}.get(failure_count, "pdfium")
            apply_rules(point, page=key + 1 if point == "page" else None, engine=engine)
        elif point in ("ocr", "render", "structure"):
            apply_rules(point, page=key + 1)
        elif point in ("extras", "image"):
            apply_rules(point, **{"page" if point == "extras" else "image": key})

    _add_return_hook(module.StepMonitor, "begin_step", on_step)


def _patch_opener(module):
    def on_fetch(_, source):
        _current["file"] = source.filename
        apply_rules("fetch")

    _add_return_hook(module.SourceOpener, "open_source", on_fetch)


def _patch_limits(module):
    for rule in _rules:
        if rule["at"] == "limits":
            vars(module).update(rule["set"])


_PATCHES = {
    "schemas.monitoring": _patch_monitor,
    "transforms.sources.opening": _patch_opener,
    "schemas.limits": _patch_limits,
}


class _PatchingFinder:
    """Patches modules when they are imported, so that the product's import order is unchanged."""

    def find_spec(self, name, path=None, target=None):
        if name not in _PATCHES:
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        load = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (load(module), _PATCHES[name](module))
        return spec


if DIRECTORY:
    with open(f"{DIRECTORY}/rules") as _file:
        _rules = json.load(_file)
    _log = os.open(f"{DIRECTORY}/log", os.O_WRONLY | os.O_APPEND)
    _driver_pid = os.getppid() if IS_WORKER else os.getpid()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    log_event("start", is_worker=IS_WORKER)
    sys.meta_path.insert(0, _PatchingFinder())
    sys.addaudithook(_on_audit_event)
    apply_rules("worker start" if IS_WORKER else "start")
