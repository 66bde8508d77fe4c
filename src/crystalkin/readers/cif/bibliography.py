"""What a block says about itself: its database code, its name and its publication."""

import re

from crystalkin.readers.cif.syntax import Block
from crystalkin.readers.columns import doi_in

_CODES = [
    re.compile(rf"""_(?i:{tag})\s+['"]?([^\s'"?.#_][^\s'"]{{0,60}})""")
    for tag in (
        r"cod_database[_.]code",
        r"database[_.]code_(?:icsd|cod)",
        r"database[_.]code_(?!depnum|cas\b)\w{1,20}",
    )
]


def database_code(text: str) -> str:
    if "database" not in text and "DATABASE" not in text:
        return ""
    return next((match[1] for pattern in _CODES if (match := pattern.search(text))), "")


def name_of(block: Block) -> str | None:
    """The mineral's name, or else the compound's."""
    names = (block.text(f"_chemical_name_{kind}") for kind in ("mineral", "common", "systematic"))
    return next((name[:1000] for name in names if name.strip("?.")), None)


def doi_of(block: Block) -> str | None:
    return doi_in({"doi": block.text("_journal_paper_doi", "_citation_doi")})


def citation_of(block: Block) -> str | None:
    authors = block.texts("_publ_author_name", "_citation_author_name")
    journal = block.text("_journal_name_full", "_citation_journal_full", "_citation_journal_abbrev")
    if not authors and not journal:
        return block.text("_citation_special_details") or None
    year, volume, first, last, doi = (
        block.text(f"_journal_{name}", f"_citation_{other}")
        for name, other in (
            ("year", "year"),
            ("volume", "journal_volume"),
            ("page_first", "page_first"),
            ("page_last", "page_last"),
            ("paper_doi", "doi"),
        )
    )
    pages = f"{first}-{last}" if first and last else first
    parts = (
        " ".join(filter(None, ["; ".join(authors), year and f"({year})"])),
        block.text("_publ_section_title", "_citation_title").rstrip("."),
        ", ".join(filter(None, [f"{journal} {volume}".strip(), pages])),
        doi and f"doi:{doi}",
    )
    return ". ".join(filter(None, parts))
