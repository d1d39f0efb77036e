import sys

import pytest

from transforms.filesystems.locks import is_locked, lock_file


@pytest.mark.parametrize("has_fcntl", [True, False])
def test_shared_locks_coexist_and_conflict_with_an_exclusive_lock(tmp_path, monkeypatch, has_fcntl):
    if not has_fcntl:
        monkeypatch.setitem(sys.modules, "fcntl", None)
    lock = tmp_path / "lock"
    with lock_file(lock, shared=True), lock_file(lock, shared=True, wait=False):  # noqa: SIM117
        with pytest.raises(BlockingIOError), lock_file(lock, wait=False):
            pass
    with lock_file(lock, wait=False):
        assert is_locked(lock)
    assert not is_locked(lock)
    assert [(file.name, file.stat().st_size) for file in tmp_path.iterdir()] == [("lock", 0)]
