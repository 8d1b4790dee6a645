"""What the plug-ins share."""

import functools
import hashlib
from importlib.metadata import version
from pathlib import Path

from . import _native


def require_tested(framework: str, versions: tuple[str, ...]) -> None:
    """The plug-ins lean on private parts of their frameworks, which any release may change."""
    found = version(framework)
    if found.partition("+")[0] not in versions:
        tested = ", ".join(versions)
        raise ImportError(f"lanelift is not tested with {framework} {found}, only with {tested}")


@functools.cache
def fingerprint() -> str:
    """Differs between any two builds, so that no cache serves the code of another."""
    digest = hashlib.sha256()
    for path in (Path(_native.__file__), *sorted(Path(__file__).parent.glob("*.py"))):
        digest.update(path.read_bytes())
    return f"lanelift_{digest.hexdigest()[:24]}"
