"""Addresses of the manual's pages, which `ui/manual.py` shows."""

SCHEME = "scorpan"


def manual_url(page: str) -> str:
    """`page` is a file in docs/, with a heading's anchor if wanted."""
    return f"{SCHEME}:{page}"
