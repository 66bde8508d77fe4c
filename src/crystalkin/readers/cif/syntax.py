"""CIF syntax: the blocks of a file, and the items of a block."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from gemmi import cif

from crystalkin.crystal.errors import StructureError
from crystalkin.readers import limits

TRIPLETS = (
    "_space_group_symop_operation_xyz",
    "_symmetry_equiv_pos_as_xyz",
    "_space_group_symop_magn_operation_xyz",
)
_WANTED = (
    "_atom_site_",
    "_atom_sites_",
    "_atom_type_symbol",
    "_cell_",
    "_chemical_formula_s",
    "_chemical_name_",
    "_citation",
    "_cod_",
    "__local_cod_",
    "_exptl_method",
    "_pcod_database_code",
    "_tcod_database_code",
    "_journal_",
    "_publ_author_name",
    "_publ_section_title",
    "_space_group",
    "_symmetry_",
)
_STRUCTURAL = (
    "_atom_site_label",
    "_atom_site_fract",
    "_atom_site_cartn",
    "_cell_",
    "_space_group",
    "_symmetry_",
)
_NUMBER = re.compile(
    r"([+-]?(?:\d+\.?\d*|\.\d+))\.?(?:\(\d*\.?\d*\)?)?(?:[ed]([+-]?\d+))?(?:\(\d+\))?|([+-]?\d{1,3})/([1-9]\d{0,2})"
)
_BARE_TRIPLET = r"""(?m)^([ \t]*(?:\d+[ \t]+)?)([^'"\n,]{1,40}(?:,[^'"\n,]{1,40}){2,3})$"""
"""A row with one operation that is not in quotes. A magnetic one has a fourth part."""
_WORD = re.compile(r"""(?m)(^;(?s:.*?)^;|'.{0,2000}?'(?!\S)|".{0,2000}?"(?!\S))|\S+""")
"""A value in quotes, or else a bare one, in which CIF 1.1 allows only ASCII."""
_TYPOGRAPHY = str.maketrans(
    {"−": "-", "–": "-", "\xa0": " ", "‘": "'", "’": "'", "“": '"', "”": '"', "\ufeff": ""}
)


def split_blocks(lines: Iterable[str]) -> Iterator[str]:
    """The text of each data block, without parsing it, so that one bad block spoils no other."""
    block: list[str] = []
    size, in_text = 0, False
    for line in lines:
        if line[0] == ";":
            in_text = not in_text
        elif "_" in line and line.lstrip(" \t\ufeff")[:5].lower() == "data_" and not in_text:
            yield "".join(block)
            block, size = [], 0
        size += len(line) + limits.LINE_COST
        if size > limits.STRUCTURE_BYTES:
            raise StructureError(
                f"a data block is longer than the limit of {limits.STRUCTURE_BYTES >> 20} MiB"
            )
        block.append(line)
    # A text field that never closes has swallowed the blocks after it.
    yield from re.split(r"(?im)^(?=data_)", "".join(block)) if in_text else ["".join(block)]


class Block:
    """The items that describe a structure, under lower-case tags. `_cell.length_a` is `_cell_length_a`."""

    def __init__(self, text: str) -> None:
        self.repairs: list[str] = []
        self.last_tag = ""
        self._items: dict[str, list[str]] = {}
        if not text.isascii():
            text = text.translate(_TYPOGRAPHY)
        try:
            self._take(text)
        except (ValueError, RuntimeError, IndexError):
            self._take_item_by_item(text)
        else:
            # Unquoted operations with spaces are valid syntax when their pieces happen to fill the columns.
            if any(value[-1] == "," for tag in TRIPLETS for value in self.column(tag)[:3]):
                self._take_item_by_item(text)

    def __contains__(self, tag: str) -> bool:
        return tag in self._items

    def column(self, tag: str) -> list[str]:
        return self._items.get(tag, [])

    def raw(self, *tags: str) -> list[str]:
        """The values of the first of these tags that has any, still in their quotes."""
        for tag in tags:
            if (values := self._items.get(tag)) and values not in (["?"], ["."]):
                return values
        return []

    def texts(self, *tags: str) -> list[str]:
        """The same without quotes. Unknown and inapplicable values are empty."""
        return [cif.as_string(value).strip() if value[0] in "'\";?." else value for value in self.raw(*tags)]

    def text(self, *tags: str) -> str:
        values = self.raw(*tags)
        return " ".join(cif.as_string(values[0]).split()) if values else ""

    def _take(self, text: str) -> None:
        for block in cif.read_string(text.encode(errors="replace"), check_level=0):
            for item in block:
                pair: Any = item.pair
                if pair:
                    self._add(pair[0], [pair[1]] if pair[1] else [])
                elif loop := item.loop:
                    tags = loop.tags
                    if loop.length() > limits.IMAGES and _normal(tags[0]).startswith(_WANTED):
                        raise StructureError(f"{tags[0]} has {loop.length():,} values, far over the limit")
                    values = loop.values if any(_normal(tag).startswith(_WANTED) for tag in tags) else []
                    for column, tag in enumerate(tags):
                        self._add(tag, values[column :: len(tags)])

    def _add(self, tag: str, values: list[str]) -> None:
        self.last_tag = tag = _normal(tag)
        if not values or not tag.startswith(_WANTED):
            return
        earlier = self._items.setdefault(tag, values)
        if earlier != values and tag.startswith(("_cell_length", "_cell_angle", "_atom_site_fract")):
            raise StructureError(
                f"{tag} is given twice with different values; start each structure with data_"
            )

    def _take_item_by_item(self, text: str) -> None:
        """A stray quote in an author's name need not cost the structure, but a broken site loop does."""
        self._items.clear()
        skipped = []
        for item in _items(text):
            tags = [_normal(tag) for tag in re.findall(r"(?m)(?:^|(?<=loop_))[ \t]*(_\S+)", item)]
            if not any(tag.startswith(_WANTED) for tag in tags):
                continue
            requoted = _requoted(item, tags)
            for spelling in (requoted,) if tags[-1] in TRIPLETS else (item, requoted):
                try:
                    self._take(f"data_item\n{spelling}")
                    break
                except (ValueError, RuntimeError, IndexError):
                    continue
            else:
                if any(tag.startswith(_STRUCTURAL) for tag in tags):
                    last = item.strip().rsplit("\n", 1)[-1].strip()[:60]
                    raise StructureError(
                        f"the values of {tags[0]} are cut off or do not fill their columns, ending {last!r}"
                    )
                skipped.append(tags[0])
        self.repairs.append(
            " ".join(["invalid CIF syntax: read item by item", *(f"without {t}" for t in skipped[:1])])
        )


def number(value: str, what: str) -> float:
    """`4.205(2)`, `90.`, `1/3`, `3,25` or Fortran's `1.0D-1`."""
    try:
        return float(value)
    except ValueError:
        # A comma can only be the decimal mark here: no cell edge, coordinate or occupancy has thousands.
        match = _NUMBER.fullmatch(value.strip("'\" ").lower().replace(",", ".")) if len(value) < 100 else None
    if not match:
        raise StructureError(f"{what} is {value[:40]!r}, not a number")
    return int(match[3]) / int(match[4]) if match[3] else float(f"{match[1]}e{match[2] or 0}")


@lru_cache(maxsize=4096)
def _normal(tag: str) -> str:
    return tag.lower().replace(".", "_").replace("][", "").replace("[", "_").replace("]", "")


def _items(text: str) -> Iterator[str]:
    """Each tag with its value, and each loop with its rows, judging by the starts of lines."""
    item: list[str] = []
    in_text = in_header = False
    for line in text.rstrip("\x1a\0 \n").split("\n"):
        start = line.lstrip().lower()
        if line.startswith(";"):
            in_text, in_header = not in_text, False
        elif in_text:
            pass
        elif not start or start[0] == "#":
            continue
        elif start.startswith(("loop_", "data_")) or (start[0] == "_" and not in_header):
            yield "\n".join(item)
            item, in_header = [], start.startswith("loop_")
        elif start[0] != "_":
            in_header = False
        item.append(line)
    yield "\n".join(item)


def _requoted(item: str, tags: list[str]) -> str:
    """Supply the quotes missing from `_symmetry_space_group_name_H-M P 21/c` and from `x, y, z`."""
    if item.lstrip().startswith("_"):
        tag, *value = item.split(None, 1)
        return (
            f"{tag}\n;{''.join(value).strip().splitlines()[0].strip(chr(34) + chr(39))}\n;" if value else ""
        )
    if tags[-1] in TRIPLETS:
        return re.sub(_BARE_TRIPLET, r"\1'\2'", item)
    return _WORD.sub(lambda word: word[0] if word[0].isascii() or word[1] else f'"{word[0]}"', item)
