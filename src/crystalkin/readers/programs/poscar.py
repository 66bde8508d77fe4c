"""VASP's POSCAR, CONTCAR and XDATCAR, from version 4 on."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice, takewhile

import numpy as np

from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.lattice import Floats, volume
from crystalkin.readers import limits
from crystalkin.readers.assembly import Listing, assemble, check_count, numbered
from crystalkin.readers.cells import as_lattice, as_vectors, check_last_number, fractional
from crystalkin.readers.records import Entry, ReadOptions, Record
from crystalkin.readers.species import Species, from_symbol, is_symbol, parse_formula

_NUMBER = re.compile(r"(?i)[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:[ed][+-]?\d+)?|nan|inf(?:inity)?)")
_SEPARATOR = re.compile(r", |(?<=\d)(?=-\d*\.)")
"""Fixed columns leave no space before a minus sign."""
_CONFIGURATION = re.compile(r"(?i)\s*(?:direct|cartesian) +configuration")
_ALSO_WORDS = ("Am", "As", "At", "Be", "He", "I", "In", "No", "T", "D")


def find(lines: Iterable[str], options: ReadOptions) -> Iterator[Record]:
    """One structure, or one after another, as in an XDATCAR or in files that were joined."""
    return _numbered(_frames(lines, blank_separates=False))


def find_trajectory(lines: Iterable[str], options: ReadOptions) -> Iterator[Record]:
    """An older XDATCAR has an empty line before each frame. After a CONTCAR, that begins the velocities."""
    return _numbered(_frames(lines, blank_separates=True))


def _numbered(frames: Iterator[list[str]]) -> Iterator[Record]:
    records = (Record(parse, "".join(frame[: limits.SITES + 100])) for frame in frames)
    first = list(islice(records, 2))
    for count, record in enumerate(chain(first, records), start=1):
        yield replace(record, place=f"frame {count}") if len(first) > 1 else record


def _frames(lines: Iterable[str], blank_separates: bool) -> Iterator[list[str]]:
    """Each frame as a whole POSCAR. One that has no cell of its own is given the last header."""
    frame: list[str] = []
    header: list[str] = []
    for line in lines:
        if len(frame) > 6 and (_CONFIGURATION.match(line) or (blank_separates and not line.strip())):
            if not header:
                header = frame.copy() if not _is_vector(frame[-1]) else []
            elif len(frame) > len(header) + 1:
                yield frame
            if header:
                frame, line = header.copy(), line if line.strip() else "Direct\n"
        frame.append(line if len(line) < 1000 else line[:1000] + "\n")
        if len(frame) > 13 and _is_header(frame[-6:]):
            yield frame[:-6]
            frame, header = frame[-6:], []
        if len(frame) > 5 * limits.SITES:  # Velocities and predictors take four lines more for each atom.
            break
    if not header or len(frame) > len(header) + 1 or frame[-1] != "Direct\n":
        yield frame


def _is_header(lines: list[str]) -> bool:
    """A title, a scale, three vectors, and names or counts. Lattice velocities go on with more vectors."""
    _, scale, *vectors, species = lines
    return (
        len(scale.split()) == 1
        and len(_numbers(scale)) == 1
        and all(len(_numbers(vector)) == 3 for vector in vectors)
        and bool(species.strip())
        and not _is_vector(species)
    )


def _is_vector(line: str) -> bool:
    """As against a line of three counts, which has no zero and no decimal point."""
    return len(_numbers(line)) >= 3 and not re.fullmatch(r"(?:\s*+[1-9]\d*+)++\s*", line)


def _starts_with_cell(text: str) -> bool:
    lines = [_numbers(line) for line in text[:4000].split("\n")[1:5]]
    return (
        len(lines) == 4
        and len(lines[0]) in (1, 3)
        and all(len(line) == 3 for line in lines[1:])
        and "\n" in text
    )


def parse(text: str) -> Entry:
    title, *lines = text.split("\n")
    if not _starts_with_cell(text) and _starts_with_cell(shifted := text.lstrip()):
        title, *lines = shifted.split("\n")
    lines = [line for line in lines if line.strip()]
    if len(lines) < 6:
        raise StructureError("is cut off, or is not a POSCAR: it ends before the positions")
    lattice, scale = _cell(lines)
    names, counts, lines = _species_lines(lines[4:])
    total = sum(counts)
    check_count(total)
    if lines and lines[0].lstrip()[0] in "Ss":
        lines = lines[1:]
    if not lines or len(_numbers(lines[0])) >= 3:
        if not lines or f"\n\n{lines[0]}" not in re.sub(r"(?m)^[ \t]+$", "", text):
            raise StructureError("has no line that says Direct or Cartesian")
        lines = ["Direct", *lines]  # To VASP any line that is not Cartesian is Direct, an empty one too.
    cartesian, atoms = lines[0].lstrip()[0] in "CcKk", lines[1 : total + 1]
    coordinates = [_numbers(line)[:3] for line in atoms]
    complete = sum(1 for _ in takewhile(lambda point: len(point) == 3, coordinates))
    if complete < total:
        raise StructureError(f"is cut off, or atom {complete + 1} of {total} lacks three coordinates")
    if atoms and len(atoms[-1].split()) == 3 and text.endswith(atoms[-1]):
        check_last_number([value for line in atoms for value in line.split()[:3]])
    positions = as_vectors(coordinates, "atom positions")
    if cartesian:
        positions = fractional(lattice, positions * scale)
    return Entry(*assemble(Listing(lattice, positions, numbered(_species(names, counts, title, atoms)))))


def _numbers(line: str) -> list[float]:
    """The numbers that a line starts with. Fortran takes commas between them, and D for E."""
    fields = takewhile(_NUMBER.fullmatch, _SEPARATOR.sub(" ", re.split(r"[!#]", line[:1000])[0]).split())
    return [float(field.lower().replace("d", "e")) for field in fields]


def _cell(lines: list[str]) -> tuple[Floats, Floats]:
    """The scale is one factor, one for each Cartesian axis, or a negative number that is the volume."""
    factors, vectors = _numbers(lines[0]), [_numbers(line)[:3] for line in lines[1:4]]
    if not factors or any(len(vector) < 3 for vector in vectors):
        raise StructureError(
            "is not a POSCAR: lines 2 to 5 must be a scale and three cell vectors, with decimal points"
        )
    scale = np.array(factors[:3] if len(factors) >= 3 else factors[:1])
    with np.errstate(all="ignore"):
        if len(scale) == 1 and scale[0] < 0:
            scale = np.cbrt(-scale / volume(as_lattice(vectors)))
        elif (scale < 0).any():
            raise StructureError("three scale factors must all be positive")
        return as_lattice(np.array(vectors) * scale), scale


def _species_lines(lines: list[str]) -> tuple[list[str], list[int], list[str]]:
    """Names, counts and the remaining lines. VASP wraps both lists after 20 species."""
    names: list[str] = []
    counts: list[int] = []
    for index, line in enumerate(lines):
        fields = re.split(r"[!#]", line)[0].split()
        numbers = [int(field) for field in takewhile(lambda f: f.isdecimal() and len(f) < 12, fields)]
        if counts and (not numbers or 0 < len(names) <= len(counts)):
            if names and len(names) != len(counts):
                raise StructureError(f"names {len(names)} species but has {len(counts)} counts")
            return names, counts, lines[index:]
        if numbers:
            counts += numbers
        else:
            names += fields
    raise StructureError("is cut off, or has no line of atom counts")


def _species(names: list[str], counts: list[int], title: str, atoms: list[str]) -> list[Species]:
    """VASP 4 has no line of names. By custom they follow each position, or make up the title."""
    if not names:
        trailing = [re.sub(r"[!#]", " ", line).split()[3:] for line in atoms]
        symbols = [next((f for f in fields if _is_name(f)), "") for fields in map(_without_flags, trailing)]
        if all(symbols):
            return [from_symbol(symbol) for symbol in symbols]
        names = _title_names(title, counts)
    return [kind for name, count in zip(names, counts, strict=True) for kind in [from_symbol(name)] * count]


def _without_flags(fields: list[str]) -> list[str]:
    """T and F after a position are selective-dynamics flags when there are three of them."""
    flagged = len(fields) >= 3 and all(field.strip(".")[:1] in ("T", "F", "t", "f") for field in fields[:3])
    return fields[3:] if flagged else fields


def _is_name(field: str) -> bool:
    return is_symbol(re.split(r"[\d_/+-]", field)[0])


def _title_names(title: str, counts: list[int]) -> list[str]:
    """A list of symbols, or a formula with the proportions of the counts. Anything else would be a guess."""
    words = list(takewhile(lambda word: is_symbol(re.split(r"[_/]", word)[0]), title.split()))
    prose = len(words) == 1 and words[0] in _ALSO_WORDS and len(title.split()) > 1
    if len(words) == len(counts) and not prose:
        return words
    for text in (title, *title.split()[:20]):
        formula = parse_formula(text)
        ratios = {round(count / amount, 6) for count, amount in zip(counts, formula.values(), strict=False)}
        if len(formula) == len(counts) and len(ratios) == 1 and (text == title or len(counts) > 1):
            return list(formula)
    raise StructureError("names no elements: add a line of element symbols above the line of counts")
