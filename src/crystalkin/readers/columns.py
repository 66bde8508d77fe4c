"""Which of a table's columns, or of a frame's keys, are the id, the name and the DOI."""

import re
from collections.abc import Collection, Mapping
from datetime import date
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np

from crystalkin.crystal.errors import SourceError

_IDS = (
    "id",
    "material_id",
    "materials_id",
    "mat_id",
    "immutable_id",
    "structure_id",
    "entry_id",
    "mp_id",
    "mpid",
)
_OTHER_ID = re.compile(
    r"(?:icsd|cod|amcsd|oqmd|jarvis|cif|database|collection|sample)_?(?:id|code)|jid|identifier"
)
_NAMES = ("mineral", "mineral_name", "name", "compound_name", "chemical_name", "compound")
_DOI = re.compile(r"\b10\.\d{4,9}/[^\s\"]+")
_SCALARS = (str, int, float, np.number, np.bool_, Decimal, date)
_MISSING = ("", "?", ".", "-", "nan", "none", "null", "n/a")
_PROPERTY_LENGTH = 1_000
"""Longer values are a second structure or a spectrum, not a property worth keeping."""


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    """`Material ID` and `MaterialId` as `material_id`."""
    return re.sub(r"[\s.-]+|(?<=[a-z])(?=I[dD]$)", "_", name.strip()).lower()


def named_column(names: Collection[str], wanted: str) -> str:
    for name in (
        *(name for name in names if name == wanted),
        *(n for n in names if plain(n) == plain(wanted)),
    ):
        return name
    raise SourceError(f"has no column {wanted!r}; its columns are {', '.join(filter(None, names))}")


def id_column(names: Collection[str], wanted: str | None) -> str | None:
    """A structure's own id comes before its code in some other database."""
    if wanted:
        return named_column(names, wanted)
    spelled = {plain(name): name for name in names}
    for name in _IDS:
        if name in spelled:
            return spelled[name]
    others = [name for key, name in spelled.items() if _OTHER_ID.fullmatch(key)]
    if len(others) > 1:
        raise SourceError(f"the id may be in {' or '.join(others)}; choose one with --id-column")
    return others[0] if others else None


def id_of(values: dict[str, str], wanted: str | None) -> tuple[str, dict[str, str]]:
    """The id and the other properties, for a format in which each structure has keys of its own."""
    try:
        return split_id(values, id_column(values, wanted))
    except SourceError:
        return split_id(values, None)


def split_id(values: dict[str, str], column: str | None) -> tuple[str, dict[str, str]]:
    identity = values.get(column, "").strip() if column is not None else ""
    properties = {k: v for k, v in values.items() if k and k != column and 0 < len(v) <= _PROPERTY_LENGTH}
    return _encodable(identity), {_encodable(k): _encodable(v) for k, v in properties.items()}


def name_in(properties: Mapping[str, str]) -> str | None:
    """The mineral's name, or else the compound's."""
    spelled = {plain(key): " ".join(value.split()) for key, value in properties.items()}
    return next((spelled[key] for key in _NAMES if spelled.get(key, "").lower() not in _MISSING), None)


def doi_in(properties: Mapping[str, str]) -> str | None:
    """From a column such as `DOI` or `paper_doi`, which may hold an address or a `doi:` prefix."""
    cells = (value for key, value in properties.items() if "doi" in plain(key).split("_"))
    return next((match[0].rstrip(".,;") for match in map(_DOI.search, cells) if match), None)


def scalars(values: Mapping[Any, Any]) -> dict[str, str]:
    """Those that are a number, a flag, a date or text, as text. pandas has NaN for a missing value."""
    plain_values = ((key, _unwrapped(value)) for key, value in values.items())
    return {str(k): str(v) for k, v in plain_values if isinstance(v, _SCALARS) and v == v}


def _unwrapped(value: Any) -> Any:
    """A model may give its energy as an array or a tensor of one number."""
    is_array = not isinstance(value, _SCALARS) and getattr(value, "shape", None) in ((), (1,))
    return value.item() if is_array and hasattr(value, "item") else value


def _encodable(text: str) -> str:
    """JSON can spell half a surrogate pair, which no database can store."""
    return text if text.isascii() else text.encode(errors="replace").decode()
