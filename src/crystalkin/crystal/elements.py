"""The chemical elements: their order, electronegativities, groups and radii."""

from itertools import pairwise


def _numbers(table: str) -> dict[str, float]:
    return {name: float(value) for name, value in (item.split(":") for item in table.split())}


# In order of atomic number, with Pauling's electronegativity, or 0 where there is none.
_TABLE = """
    H:2.2 He:0 Li:0.98 Be:1.57 B:2.04 C:2.55 N:3.04 O:3.44 F:3.98 Ne:0 Na:0.93 Mg:1.31 Al:1.61
    Si:1.9 P:2.19 S:2.58 Cl:3.16 Ar:0 K:0.82 Ca:1 Sc:1.36 Ti:1.54 V:1.63 Cr:1.66 Mn:1.55 Fe:1.83
    Co:1.88 Ni:1.91 Cu:1.9 Zn:1.65 Ga:1.81 Ge:2.01 As:2.18 Se:2.55 Br:2.96 Kr:3 Rb:0.82 Sr:0.95
    Y:1.22 Zr:1.33 Nb:1.6 Mo:2.16 Tc:1.9 Ru:2.2 Rh:2.28 Pd:2.2 Ag:1.93 Cd:1.69 In:1.78 Sn:1.96
    Sb:2.05 Te:2.1 I:2.66 Xe:2.6 Cs:0.79 Ba:0.89 La:1.1 Ce:1.12 Pr:1.13 Nd:1.14 Pm:1.13 Sm:1.17
    Eu:1.2 Gd:1.2 Tb:1.1 Dy:1.22 Ho:1.23 Er:1.24 Tm:1.25 Yb:1.1 Lu:1.27 Hf:1.3 Ta:1.5 W:2.36 Re:1.9
    Os:2.2 Ir:2.2 Pt:2.28 Au:2.54 Hg:2 Tl:1.62 Pb:2.33 Bi:2.02 Po:2 At:2.2 Rn:2.2 Fr:0.7 Ra:0.9
    Ac:1.1 Th:1.3 Pa:1.5 U:1.38 Np:1.36 Pu:1.28 Am:1.3 Cm:1.3 Bk:1.3 Cf:1.3 Es:1.3 Fm:1.3 Md:1.3
    No:1.3 Lr:1.3 Rf:0 Db:0 Sg:0 Bh:0 Hs:0 Mt:0 Ds:0 Rg:0 Cn:0 Nh:0 Fl:0 Mc:0 Lv:0 Ts:0 Og:0
"""

ELECTRONEGATIVITY = _numbers(_TABLE)
SYMBOLS = tuple(ELECTRONEGATIVITY)
"""Element symbols. `SYMBOLS[z - 1]` has atomic number z."""


def _group(number: int) -> int:
    start, end = next(ends for ends in pairwise((0, 2, 10, 18, 36, 54, 86, 118)) if number <= ends[1])
    if number - start <= 2 and number != 2:
        return number - start
    return max(18 - (end - number), 3)


GROUP = {symbol: _group(number) for number, symbol in enumerate(SYMBOLS, start=1)}
"""The column of the periodic table, 1 to 18. Lanthanides and actinides are in 3."""

ANION_FORMERS = ("F", "O", "Cl", "N", "Br", "I", "S", "Se", "Te", "H", "C", "P", "As", "Sb", "Bi")
"""The elements that form anions, those that do so most readily first."""

COVALENT_RADIUS = dict.fromkeys(SYMBOLS, 1.7) | _numbers("""
    H:0.31 He:0.28 Li:1.28 Be:0.96 B:0.84 C:0.76 N:0.71 O:0.66 F:0.57 Ne:0.58 Na:1.66 Mg:1.41 Al:1.21
    Si:1.11 P:1.07 S:1.05 Cl:1.02 Ar:1.06 K:2.03 Ca:1.76 Sc:1.7 Ti:1.6 V:1.53 Cr:1.39 Mn:1.39 Fe:1.32
    Co:1.26 Ni:1.24 Cu:1.32 Zn:1.22 Ga:1.22 Ge:1.2 As:1.19 Se:1.2 Br:1.2 Kr:1.16 Rb:2.2 Sr:1.95 Y:1.9
    Zr:1.75 Nb:1.64 Mo:1.54 Tc:1.47 Ru:1.46 Rh:1.42 Pd:1.39 Ag:1.45 Cd:1.44 In:1.42 Sn:1.39 Sb:1.39 Te:1.38
    I:1.39 Xe:1.4 Cs:2.44 Ba:2.15 La:2.07 Ce:2.04 Pr:2.03 Nd:2.01 Pm:1.99 Sm:1.98 Eu:1.98 Gd:1.96 Tb:1.94
    Dy:1.92 Ho:1.92 Er:1.89 Tm:1.9 Yb:1.87 Lu:1.87 Hf:1.75 Ta:1.7 W:1.62 Re:1.51 Os:1.44 Ir:1.41 Pt:1.36
    Au:1.36 Hg:1.32 Tl:1.45 Pb:1.46 Bi:1.48 Po:1.4 At:1.5 Rn:1.5 Fr:2.6 Ra:2.21 Ac:2.15 Th:2.06 Pa:2 U:1.96
    Np:1.9 Pu:1.87 Am:1.8 Cm:1.69
""")
"""Å. Cordero et al., Dalton Trans. 2008, 2832, as tabulated in ASE. Curium's stands in for later elements."""

METALLIC_RADIUS = {symbol: radius + 0.2 for symbol, radius in COVALENT_RADIUS.items()} | _numbers("""
    Li:1.52 Be:1.12 Na:1.86 Mg:1.6 Al:1.43 K:2.27 Ca:1.97 Sc:1.62 Ti:1.47 V:1.34 Cr:1.28 Mn:1.27 Fe:1.26
    Co:1.25 Ni:1.24 Cu:1.28 Zn:1.34 Ga:1.35 Rb:2.48 Sr:2.15 Y:1.8 Zr:1.6 Nb:1.46 Mo:1.39 Tc:1.36 Ru:1.34
    Rh:1.34 Pd:1.37 Ag:1.44 Cd:1.51 In:1.67 Cs:2.65 Ba:2.22 La:1.87 Ce:1.818 Pr:1.824 Nd:1.814 Pm:1.834
    Sm:1.804 Eu:1.804 Gd:1.804 Tb:1.773 Dy:1.781 Ho:1.762 Er:1.761 Tm:1.759 Yb:1.76 Lu:1.738 Hf:1.59 Ta:1.46
    W:1.39 Re:1.37 Os:1.35 Ir:1.355 Pt:1.385 Au:1.44 Hg:1.51 Tl:1.7 Th:1.79 Pa:1.63 U:1.56 Np:1.55 Pu:1.59
    Am:1.73 Cm:1.74 Bk:1.7 Cf:1.86
""")
"""Å, with twelve neighbours, as tabulated in pymatgen. Where it has none, the covalent radius plus 0.2 Å."""

_CATIONS = _numbers("""
    Li+1:0.76 Be+2:0.45 B+3:0.27 C+4:0.16 Na+1:1.02 Mg+2:0.72 Al+3:0.535 Si+4:0.4 P+5:0.38 S+6:0.29 K+1:1.38
    Ca+2:1 Sc+3:0.745 Ti+3:0.67 Ti+4:0.605 V+3:0.64 V+4:0.58 V+5:0.54 Cr+3:0.615 Cr+6:0.44 Mn+2:0.83
    Mn+3:0.645 Mn+4:0.53 Fe+2:0.78 Fe+3:0.645 Co+2:0.745 Co+3:0.61 Ni+2:0.69 Cu+1:0.77 Cu+2:0.73 Zn+2:0.74
    Ga+3:0.62 Ge+4:0.53 As+3:0.58 As+5:0.46 Se+4:0.5 Se+6:0.42 Rb+1:1.52 Sr+2:1.18 Y+3:0.9 Zr+4:0.72
    Nb+5:0.64 Mo+4:0.65 Mo+6:0.59 Tc+4:0.645 Tc+7:0.56 Ru+3:0.68 Ru+4:0.62 Ru+5:0.565 Rh+3:0.665 Rh+4:0.6
    Pd+2:0.86 Pd+4:0.615 Ag+1:1.15 Cd+2:0.95 In+3:0.8 Sn+4:0.69 Sb+3:0.76 Sb+5:0.6 Te+4:0.97 Te+6:0.56
    Cs+1:1.67 Ba+2:1.35 La+3:1.032 Ce+3:1.01 Ce+4:0.87 Pr+3:0.99 Nd+3:0.983 Pm+3:0.97 Sm+3:0.958 Eu+2:1.17
    Eu+3:0.947 Gd+3:0.938 Tb+3:0.923 Dy+3:0.912 Ho+3:0.901 Er+3:0.89 Tm+3:0.88 Yb+2:1.02 Yb+3:0.868
    Lu+3:0.861 Hf+4:0.71 Ta+5:0.64 W+4:0.66 W+6:0.6 Re+4:0.63 Re+6:0.55 Re+7:0.53 Os+4:0.63 Os+5:0.575
    Os+6:0.545 Ir+4:0.625 Ir+5:0.57 Pt+2:0.8 Pt+4:0.625 Au+1:1.37 Au+3:0.85 Hg+2:1.02 Tl+1:1.5 Tl+3:0.885
    Pb+2:1.19 Pb+4:0.775 Bi+3:1.03 Bi+5:0.76 Po+4:0.94 Fr+1:1.8 Ra+2:1.48 Ac+3:1.12 Th+4:0.94 Pa+4:0.9
    Pa+5:0.78 U+4:0.89 U+6:0.73 Np+4:0.87 Np+5:0.75 Pu+3:1 Pu+4:0.86 Am+3:0.975 Am+4:0.85 Cm+3:0.97
    Cm+4:0.85 Bk+3:0.96 Bk+4:0.83 Cf+3:0.95 Cf+4:0.821
""")
CATION_RADII: dict[str, dict[int, float]] = {symbol: {} for symbol in SYMBOLS}
"""Å, for each common charge. Shannon's effective ionic radii (Acta Cryst. A32, 751, 1976) with six neighbours
and high spin, as tabulated in pymatgen. Radium's is with eight."""
for _ion, _radius in _CATIONS.items():
    CATION_RADII[_ion[:-2]][int(_ion[-1])] = _radius
