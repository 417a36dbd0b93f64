"""Scorpan's cache folder, and clearing out what killed runs left behind."""

import os
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_ABANDONED_AFTER_SECONDS = 7 * 24 * 3600


def cache_folder() -> Path:
    from platformdirs import user_cache_dir

    return Path(os.environ.get("SCORPAN_CACHE") or user_cache_dir("scorpan"))


def remove_abandoned(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(FileNotFoundError, PermissionError):  # Another run may own or remove it.
            if time.time() - folder.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)


def remove_empty(folders: Iterable[Path]) -> None:
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):  # It holds something, and so stays.
            folder.rmdir()
