"""Measured patterns: the forms of their files, and what they say of the superlattice lines."""

import numpy as np
import pytest

from crystalkin.crystal.errors import SourceError
from crystalkin.readers import read_one
from crystalkin.readers.powder_pattern import MeasuredPattern, read_pattern
from tests.crystals import trirutile
from tests.powder.test_reflections import MIXED_RUTILE, row_of

ANGLES = 10 + 0.02 * np.arange(30)
COUNTS = 100 + np.arange(30)


def table(form, heading=""):
    return heading + "".join(form.format(x, y) for x, y in zip(ANGLES, COUNTS, strict=True))


@pytest.mark.parametrize(
    "text",
    [
        table("{:.2f} {}\n"),
        table("{:.2f}\t{}\t1.5\r\n", "\ufeff# sample 3\r\n1.5406\r\n"),
        table("{:.2f},{}\n", "2theta,counts\n"),
        table('"{:.2f}", "{}"\n', "[Data]\n"),
        table("{:.2f};{}\n").replace(".", ","),
        table("{:.2f}\t{}\n").replace(".", ","),
        "".join(reversed(table("{:.2f} {}\n").splitlines(True))),
        table("{1}\r\n", "10 0.02 10.58\r\n"),
        table("{1}\n", "10 0.02\n"),
        table("{1} ", "10.0 0.02 10.58 rutile, 300 K\n").replace("109 ", "109\n"),
    ],
)
def test_each_form_gives_the_same_pattern(tmp_path, text):
    (tmp_path / "scan.xy").write_bytes(text.encode())
    pattern = read_pattern(tmp_path / "scan.xy")
    assert pattern.two_theta == pytest.approx(ANGLES) and pattern.counts.tolist() == COUNTS.tolist()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no powder pattern"),
        (table("{1}\n"), "holds no powder pattern"),
        (table("{1}\n", "10 0.02 90\n"), "makes 4,001 points, and the file has 30"),
        (table("{:.2f} {}\n") * 2, "not those of one scan"),
        (table("{1}0 {0}\n"), "not those of one scan"),
    ],
)
def test_a_file_that_is_no_pattern_says_why(tmp_path, text, cause):
    (tmp_path / "scan.xy").write_text(text)
    with pytest.raises(SourceError, match=rf"scan\.xy.*{cause}"):
        read_pattern(tmp_path / "scan.xy")


def simulated(order, counts=3000, seed=0, wavelength=1.5406, expansion=1.012):
    """Trirutile with this share of its superlattice intensity, in a larger cell, on a hump, with noise."""
    angles = np.arange(8, 80, 0.02)
    signal = 0.06 + 0.04 * np.exp(-(((angles - 23) / 7) ** 2))
    for line in row_of(trirutile(), MIXED_RUTILE, wavelength=wavelength / expansion).reflections:
        height = line.child / 100 * (order if line.superlattice else 1)
        signal += height * np.exp(-(((angles - line.two_theta) / 0.1) ** 2))
    return MeasuredPattern("scan", angles, np.random.default_rng(seed).poisson(counts * signal).astype(float))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("order", "finding"), [(1, "present"), (0.25, "weakened"), (0, "absent")])
def test_the_degree_of_order_is_read_back(order, finding, seed):
    measured = row_of(trirutile(), MIXED_RUTILE, measured=simulated(order, seed=seed)).measured
    assert measured.superlattice == finding
    for line in measured.lines:
        assert line.observed == pytest.approx(order * line.expected, rel=0.1, abs=4 * line.uncertainty)


def test_a_pattern_that_cannot_decide_never_says_absent():
    clean = simulated(1)
    flat = clean._replace(counts=np.ones(len(clean.counts)))
    short = MeasuredPattern("scan", clean.two_theta[:300], clean.counts[:300])
    for pattern in (simulated(1, counts=2), simulated(1, wavelength=1.789), flat, short):
        assert row_of(trirutile(), MIXED_RUTILE, measured=pattern).measured.superlattice == "undecided"


def test_the_tacr2o6_that_was_made_is_disordered(shared):
    folder = shared / "data" / "paper"
    child, parent = (
        read_one(folder / f"{name}.cif").crystal for name in ("TaCr2O6", "Ta0.66666667Cr1.33333333O4")
    )
    measured = row_of(child, parent, measured=read_pattern(folder / "TaCr2O6-measured.dat")).measured
    assert measured.superlattice == "absent"
    strongest = measured.lines[0]
    assert strongest.hkl == [1, 0, 1] and strongest.expected > 20 and abs(strongest.observed) < 2
