"""Documents that are too large for one request, such as a model. They arrive in parts."""

import hashlib
import threading

from surfgrade.analysis.errors import InputError
from surfgrade.protocols.commands import MAX_UPLOAD_BYTES, Noted, Refused, Upload

_MOST_KEPT = 4


class Uploads:
    """Keeps the latest few documents in memory, until a command names one by its checksum."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._documents: dict[str, bytearray] = {}

    def add(self, part: Upload) -> Noted | Refused:
        """A part that is sent twice does no harm."""
        end = part.offset + len(part.data)
        if end > MAX_UPLOAD_BYTES:
            return Refused(f"the document is above the limit of {MAX_UPLOAD_BYTES >> 20} MB")
        with self._lock:
            document = self._documents.pop(part.sha256, bytearray())
            if part.offset > len(document):
                return Refused("an earlier part of the document is missing: send it again")
            document[part.offset : end] = part.data
            self._documents[part.sha256] = document
            for sha256 in list(self._documents)[:-_MOST_KEPT]:
                del self._documents[sha256]
        return Noted(0)

    def take(self, sha256: str) -> bytes:
        """Return a whole document and forget it. Raises InputError if it is not there."""
        with self._lock:
            document = bytes(self._documents.pop(sha256, b""))
        if hashlib.sha256(document).hexdigest() != sha256:
            raise InputError("the uploaded document is missing or incomplete: send it again")
        return document
