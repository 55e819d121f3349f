"""Optional dependencies."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from formal.runtime.errors import InputError


def install_line(name: str) -> str:
    """The command that adds an extra from where this copy came. The bare name would fetch a stranger's package."""
    from importlib.metadata import distributions  # these are slow to import, and only an error needs them
    from urllib.parse import urlsplit
    from urllib.request import url2pathname

    record = next(filter(None, (own.read_text("direct_url.json") for own in distributions(name="formal"))), "{}")
    match json.loads(record):
        case {"url": url, "vcs_info": {"vcs": vcs, "commit_id": commit}}:
            return f'pip install "formal[{name}] @ {vcs}+{url}@{commit}"'
        case {"url": url, "dir_info": {"editable": True}}:
            return f'pip install -e "{url2pathname(urlsplit(url).path)}[{name}]"'
        case {"url": url}:
            return f'pip install "formal[{name}] @ {url}"'
    return f'pip install ".[{name}]", in your clone of formal'


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Wraps the imports of an extra, so that a missing one gives the line that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"this needs `{error.name}`, which comes with the extra `{name}`", f"Run: {install_line(name)}"
        ) from None
