"""The folder walker's order, and locks as a second process meets them."""

import multiprocessing
import os
import signal

from crossground.data.pictures.photos import list_photos
from crossground.store.locks import hold, is_held, turn
from crossground.store.walking import files_below

FORK = multiprocessing.get_context("fork")


def test_a_folder_that_is_reached_twice_is_listed_once(tmp_path):
    for name in ("z/1.jpg", "m/n/2.jpg", "m/.3.jpg", ".git/4.jpg", "top.jpg"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a").symlink_to("z")
    (tmp_path / "m/up").symlink_to("..")
    # A folder's digest is a key of the store, and goes by the first path in the order of names.
    found = [path.relative_to(tmp_path).as_posix() for path in files_below(tmp_path)]
    assert found == ["top.jpg", "a/1.jpg", "m/n/2.jpg"]
    assert list_photos(str(tmp_path)).names == ["top.jpg", "m/n/2.jpg", "z/1.jpg"]
    assert len(list(files_below(tmp_path, [tmp_path / "z", tmp_path / "absent"]))) == 2


def test_a_lock_is_held_until_its_last_holder_dies(tmp_path):
    def holder(ready):
        hold(lock)
        ready.set()
        signal.pause()

    lock, events = tmp_path / ".lock", [FORK.Event(), FORK.Event()]
    holders = [FORK.Process(target=holder, args=[ready], daemon=True) for ready in events]
    for process, ready in zip(holders, events, strict=True):
        process.start()
        assert ready.wait(30)
    for process in holders:
        assert is_held(lock)
        os.kill(process.pid, signal.SIGKILL)
        process.join()
    assert not is_held(lock) and not list(tmp_path.iterdir())
    with turn(lock, "waiting"):
        assert is_held(lock)
    assert not is_held(lock)
