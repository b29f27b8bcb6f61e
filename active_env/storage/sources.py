"""A hash of the package's code, so that nothing cached outlives the code that made it."""

import functools
import hashlib
from pathlib import Path


@functools.cache
def source_digest(salt: str = "") -> str:
    package = Path(__file__).parents[1]
    # In a checkout, these two lie beside the package. Git links to them or, without symlinks,
    # leaves a plain file.
    links = (package / "agents", package / "train")
    beside = [package.parent / link.name for link in links if link.is_symlink() or link.is_file()]
    digest = hashlib.sha256(salt.encode())
    for folder in (package, *beside):
        for path in sorted(folder.rglob("*.py")):
            digest.update(path.relative_to(folder).as_posix().encode() + path.read_bytes())
    return digest.hexdigest()[:16]
