"""The digest that tells an unchanged entry without parsing it."""

import hashlib

from crystalkin.readers import Record

_UPGRADED = "upgraded-"


def digest_of(record: Record) -> str:
    """Covers all that is stored of a record: equal contents under two names are two structures."""
    parts = ascii((record.id, record.source, record.digest()))
    return hashlib.blake2b(parts.encode(), digest_size=16).hexdigest()


def upgraded_digest(digest: str, key: str) -> str:
    """For an entry that an earlier release read. No record has it, so the next ingest reads the entry anew.

    The structure's key keeps it apart from a twin in another dataset.
    """
    if is_upgraded(digest):
        return digest
    return f"{_UPGRADED}{digest}-{hashlib.blake2b(key.encode(), digest_size=8).hexdigest()}"


def is_upgraded(digest: str) -> bool:
    return digest.startswith(_UPGRADED)


def was_read_from(stored: str, digest: str) -> bool:
    """Whether a stored entry came from the record with this digest, under this release or an earlier one."""
    return stored == digest or stored.startswith(f"{_UPGRADED}{digest}-")
