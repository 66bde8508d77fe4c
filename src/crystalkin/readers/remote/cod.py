"""The Crystallography Open Database, through the REST interface that its wiki describes."""

from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import urlencode

from crystalkin.crystal.errors import SourceError
from crystalkin.readers import cif
from crystalkin.readers.records import Record, refused
from crystalkin.readers.remote.client import Client, Refusal

HOME = "https://www.crystallography.net/cod"
_ELEMENT_FIELDS = 8
"""el1 to el8. With more elements, the search also finds a few systems that were not asked for."""


def records(client: Client, systems: list[tuple[str, ...]] | None) -> Iterator[Record]:
    if systems is None:
        raise SourceError(
            "cod is too large to fetch whole: use it as a --reference, give --system, or read a mirror"
        )
    base = client.base._replace(query="", fragment="").geturl().rstrip("/")
    seen: set[str] = set()
    for elements in systems:
        query = {f"el{number}": element for number, element in enumerate(elements[:_ELEMENT_FIELDS], start=1)}
        query |= {"strictmin": str(len(elements)), "strictmax": str(len(elements)), "format": "lst"}
        for code in client.get(f"{base}/result?{urlencode(query)}", _codes):
            if code not in seen:
                seen.add(code)
                yield _entry(client, base, code)


def _entry(client: Client, base: str, code: str) -> Record:
    try:
        text = client.get(f"{base}/{code}.cif", _cif)
        found = next(cif.find(text.splitlines(keepends=True)))
    except Refusal as refusal:
        if refusal.status not in (0, 404, 410):  # Too large or withdrawn is one entry's fault.
            raise
        found = refused(str(refusal))
    return replace(found, id=code, source="cod", place=f"cod, entry {code}")


def _codes(data: bytes) -> list[str]:
    codes = data.split()
    if not all(code.isdigit() and len(code) < 12 for code in codes):
        raise ValueError("the answer is not a list of COD ids")
    return sorted(code.decode() for code in codes)


def _cif(data: bytes) -> str:
    if b"data_" not in data or data.lstrip().startswith(b"<"):
        raise ValueError("the answer is not a CIF")
    return data.decode(errors="replace")
