"""Every tolerance, with its unit and its reason."""

from typing import Annotated, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt

from crystalkin.crystal.errors import QueryError

Rule = Literal["geometry", "paper"]


def check_rule(rule: Rule) -> Rule:
    if rule not in get_args(Rule):
        raise QueryError(f"the rule must be geometry or paper, not {rule!r}")
    return rule


class Settings(BaseModel):
    """Tolerances for labels and links.

    A database keeps the settings it was made with, because labels made at different tolerances do
    not compare.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    symmetry_tolerance: PositiveFloat = 0.01
    """Å. For a structure's own label, as in the paper."""
    angle_tolerance: PositiveFloat = 5.0
    """Degrees. For a structure's own label and its parents, as in the paper."""
    symmetry_margin: PositiveFloat = 2.5
    """moyopy's group stands for spglib's if it holds from this factor below the tolerance to as far above."""
    rounding_share: PositiveFloat = 0.25
    """Otherwise the cell is made canonical at this share of the tolerance, and spglib decides."""
    parent_tolerance: PositiveFloat = 1.0
    """Å. For parent labels, as in the paper."""
    moyopy_share: PositiveFloat = 0.9
    """The share of `parent_tolerance` at which moyopy most often finds what the paper's spglib finds."""
    tightening: Annotated[float, Field(gt=0, lt=1)] = 0.75
    """A search for the paper's parents that fails or tightens is repeated at this share of the tolerance."""
    large_cell: PositiveInt = 200
    """A cell with more sites is searched for parents in its subcells, and whole only if it has none."""
    exhaustive_elements: PositiveInt = 4
    """With up to this many elements, a search that had to tighten does not stand for finer masks."""

    parent_bond_change: PositiveFloat = 0.26
    """The relative change of an atom's shortest bonds in such a parent, averaged over an orbit. The A site
    of a tilted perovskite needs 0.22, and flattening the layers of wurtzite would need 0.31."""
    parent_misfit: PositiveFloat = 1.25
    """The shares of those three limits that a parent uses, added in quadrature. Brownmillerite needs 1.1,
    and wolframite would need 1.4 to come from fluorite."""
    shortest_bond_spread: PositiveFloat = 0.1
    """Contacts that are longer than an atom's shortest by at most this share are its shortest bonds."""
    contact_reach: PositiveFloat = 1.45
    """How far contacts are looked for, in cube roots of the volume per atom. It takes in O-O contacts."""
    subcell_resolution: PositiveFloat = 0.68
    """The least spacing of the reflections that reveal a subcell, in the same unit. hcp needs 0.81."""
    subcell_damping: PositiveFloat = 0.75
    """Intensities are damped by exp(-this) at that spacing, as large shifts blur the high orders."""
    superstructure_intensity: PositiveFloat = 0.8
    """A reflection is of the superstructure if it is weaker than this share of the subcell's weakest."""
    merge_distance: PositiveFloat = 0.55
    """Folded atoms are on one site within this share of the least distance between their elements."""
    merge_rounds: PositiveInt = 3
    """How often each moves to the mean of those that it meets. Sites that are well apart settle in two."""
    vacant_share: Annotated[float, Field(gt=0, lt=1)] = 0.2
    """The share of a subcell's sites that folding may leave empty. Sc2S3 needs 1/6; at 1/4, rutile and
    α-PbO2 would both be half-empty NiAs."""
    operation_distance: PositiveFloat = 0.8
    """How far from a site an operation of a parent may leave an atom, as a share of its shortest bond."""
    vacancy_misfit: PositiveFloat = 0.5
    """The share of the limits on shift and strain for an operation that moves atoms onto vacant sites."""
    operation_trials: PositiveInt = 4
    """How many translations are tried in full with each rotation, the most promising first."""
    intermediate_share: PositiveFloat = 0.7
    """A parent below another with the same mixing is listed if its distortion, or its entropy of mixing, is
    under this share of the other's."""

    void_mismatch: PositiveFloat = 0.12
    """How far a void's neighbour distances may differ from an atom's (relative, root mean square)."""
    void_neighbours: PositiveInt = 6
    """How many neighbour distances describe a site."""
    void_reach: PositiveFloat = 5.0
    """Å. How far those neighbours are looked for."""
    void_longest_bond: PositiveFloat = 4.0
    """Å. An atom with no neighbour this close says nothing of what a site looks like."""
    void_second_shell: PositiveFloat = 1.45
    """In bond lengths. Atoms further apart may only be so because the sites between them are empty."""
    void_spacing: PositiveFloat = 0.85
    """A void's least distance to any atom, and to its own element, as a share of that atom's."""
    void_merge: PositiveFloat = 0.6
    """Å. Voronoi vertices this close are one void: a distorted polyhedron has several."""

    max_shift: PositiveFloat = 1.2
    """Å. The furthest that an atom may lie from its site in a mapping. Large octahedral tilts need 1.1."""
    max_mean_shift: PositiveFloat = 0.7
    """Å. The same for the root mean square over all atoms. Atoms placed at random have about 1."""
    max_strain: PositiveFloat = 0.15
    """The largest principal strain in a mapping, once the volumes are equal. The Bain path needs 0.21."""
    max_volume_ratio: PositiveFloat = 1.5
    """Between mapped cells. It is wide, for high pressure, unrelaxed models and varied stoichiometry."""
    max_parent_shift: PositiveFloat = 1.2
    """Å. A further limit on `max_shift`, for a parent that is only inferred from the child."""
    max_parent_strain: PositiveFloat = 0.15
    """The same for `max_strain`."""
    max_packing_shift: PositiveFloat = 0.5
    """Å. The same for an inferred parent of one orbit that is to join two structures. Nearly any dense
    structure lies within 1 Å of such a packing."""
    max_vacancies: PositiveFloat = 0.25
    """The share of a parent's atoms that a child may lack, as a half-Heusler does of a Heusler."""
    max_vacancy_strain: PositiveFloat = 0.08
    """As `max_strain`, for a child with vacancies. A cell that collapses around them is another structure."""
    bond_spread: PositiveFloat = 0.15
    """An atom's bonds are its contacts up to this much longer than its shortest."""
    bond_stretch: PositiveFloat = 0.25
    """A bond is broken if it is this much longer in the other structure."""
    max_changed_bonds: PositiveFloat = 0.23
    """The share of bonds that a mapping may make or break. Baddeleyite loses an eighth of fluorite's, and
    α-PbO2, which is reconstructive, a quarter."""
    bond_safe_shift: PositiveFloat = 0.4
    """Å. A mapping this close (its shift plus twice its strain) breaks no bond, so none is checked."""
    most_reflections: PositiveInt = 120
    """How many of a large cell's reflections are tried for each reciprocal axis of the parent."""
    probe_atoms: PositiveInt = 5
    """How many atoms are placed first, to rule out most origins. Its square, then its cube, follow."""
    closest_search_effort: PositiveInt = 5_000_000
    """How many more distances are worked out in search of a closer mapping, once one has been found."""
    phase_shift: PositiveFloat = 0.7
    """Å. How far the atoms of two entries of one phase may lie apart."""
    phase_strain: PositiveFloat = 0.1
    """As `phase_shift`, for the cell."""
    overlay_shift: PositiveFloat = 0.5
    """Å. The limit for two frameworks that coincide although no group-subgroup path joins them."""
    overlay_strain: PositiveFloat = 0.06
    """As `overlay_shift`, for the cell."""
    split_distance: PositiveFloat = 1.2
    """Å. Partly filled sites this close cannot both hold an atom: they are one split site."""

    same_shift: PositiveFloat = 0.1
    """Å. How far atoms may move to reach a reference's space group and be the `same`. This passes the
    noise of a generative model, and keeps low and high quartz (0.4 Å) apart."""
    same_symmetric_shift: PositiveFloat = 0.05
    """Å. The same where more than inversion is left of the symmetry. Noise keeps none, so such a distortion
    is meant, as in tetragonal BaTiO3."""
    same_strain: PositiveFloat = 0.03
    """As `same_shift`, for the cell: 0.1 Å on a short edge. Raw generated cells are off by up to this."""
    same_occupancy: PositiveFloat = 0.05
    """The largest difference in a site's occupancy by an element between entries that are the `same`."""
    trace: PositiveFloat = 0.05
    """An element that never exceeds this share of a site is a trace, and must not hide its host."""
    ordering_composition: PositiveFloat = 0.2
    """The largest occupancy distance to a parent for `ordering_of_known`. TaCr2O6 is 0.17 from CrTaO4."""

    type_volume: PositiveFloat = 15.0
    """Å³. The volume for each site to which cells are scaled when types are compared. It is that of a dense
    oxide or alloy, so the lengths below are near true ones."""
    type_shift: PositiveFloat = 0.6
    """Å. How far an atom may lie from its site in the structure that stands for its type."""
    type_strain: PositiveFloat = 0.12
    """As `type_shift`, for the cell."""
    type_leeway: Annotated[float, Field(ge=1)] = 1.5
    """Two members of one type may differ by this multiple of those limits, and still be called isotypes."""
    type_least_occupancy: PositiveFloat = 0.15
    """A site that is no fuller than this is no part of a type."""
    type_empty_share: PositiveFloat = 0.07
    """A structure that lacks one orbit of a type derives from it, if the orbit has at most this share of its
    number of sites. The guest of a skutterudite needs 1/16."""
    proton_bond: PositiveFloat = 1.3
    """Å. Hydrogen this near to C, N, O or F is bound to it, and is no part of a type."""
    derivative_shift: PositiveFloat = 0.85
    """Å. How far an atom may lie from its site in a type from which a structure is said to derive."""
    derivative_strain: PositiveFloat = 0.15
    """As `derivative_shift`, for the cell."""
    derivative_exact: PositiveFloat = 0.4
    """Å. Only a mapping this close (its shift plus twice its strain) may put cations and anions on one orbit
    of such a type, as sphalerite does on diamond's, or lead to a type that has only one orbit."""
    catalogue_size: PositiveInt = 256
    """How many of one dataset's members of a type are kept at hand, to choose a query's analogues from."""

    distortion_shift: PositiveFloat = 0.3
    """How far an atom may move in a slight distortion, in atomic spacings, (V/N)^⅓: about 0.8 Å. It is the
    `stol` of pymatgen's `StructureMatcher`. The cell may be strained by `max_strain`."""
    distortion_angle: PositiveFloat = 5.0
    """Degrees. As `distortion_shift`, for the angles of the shortest cell. It is that tool's `angle_tol`."""
    distortion_noise: PositiveFloat = 0.3
    """Å. A supercell whose atoms repeat within this is a noisy copy of the smaller cell."""
    distortion_profile: PositiveFloat = 0.06
    """How far apart the radial profiles of a slight distortion may be, in atomic spacings. About 99% of the
    pairs that pass the other limits are within it, and it spares most mappings."""
    supercell_profile: PositiveFloat = 0.035
    """The same where one is a supercell of the other, whose atoms may move less."""
    crowded_system: PositiveInt = 64
    """Up to this many queries of one chemical system, every pair is compared to count their families."""
    family_candidates: PositiveInt = 8
    """Past that, how many of the earlier ones each is compared with, so that the time stays linear."""

    least_mixing: PositiveFloat = 0.02
    """The least prior, from 0 to 1, at which ions may share a site of a parent that nobody has made.
    Mg and Si, which do in majorite, pass; Ba and Ti do not."""
    like_elements: PositiveFloat = 0.25
    """The least prior at which one element counts as a substitute for another, as Sr for Ca or Se for S."""
    max_unlikeness: PositiveFloat = 0.25
    """For an end member: 1 less that prior, averaged over all atoms. So a loosely like element may only be a
    minority: Ni3Al is nickel with Al mixed in, and not aluminium with Ni."""
    max_site_unlikeness: PositiveFloat = 0.4
    """The same over the sites of any one of the reference's elements."""

    even_chances: tuple[PositiveFloat, PositiveFloat] = (0.37, 0.22)
    """The chance of sharing a site, with an element and with a vacancy, that counts neither for nor against a
    predicted parent. This and the next two were fitted to half of the `likely` benchmark."""
    parsimony: PositiveFloat = 6.0
    """A predicted parent's odds rise as this power of how many times fewer kinds of site it has."""
    shift_scale: PositiveFloat = 0.14
    """Å. A predicted parent's odds fall by a factor of e for each such shift of its atoms."""
    same_group_odds: PositiveFloat = 0.3
    """The factor on a predicted parent that gains no symmetry, and so mixes sites that differ in shape."""
    precedent_odds: PositiveFloat = 3.0
    """The factor on a predicted parent whose type is disordered on the same orbits in another system."""
    least_prediction: PositiveFloat = 0.05
    """The least score, against the structure itself, at which a parent is predicted."""

    clash_distance: PositiveFloat = 0.5
    """Two atoms clash below this share of their covalent radii's sum. Uranyl and Ce-Ru bonds reach 0.65."""
    shortest_bond: PositiveFloat = 0.85
    """Å. Atoms other than hydrogen also clash below this. The bond in N2 is 1.10 Å."""
    most_packing: PositiveFloat = 1.3
    """The largest share of a cell that the atoms' cores may fill. Iron at 350 GPa stays below."""
    least_packing: PositiveFloat = 0.04
    """The least share of a cell that atoms may fill. Zeolites and open frameworks stay above."""
    vacuum_gaps: tuple[PositiveFloat, PositiveFloat] = (9.0, 15.0)
    """Å. An empty layer is vacuum from the first thickness if it takes most of the cell, and from the second
    in any case. Clays whose interlayer nobody located stay below."""
    lone_distance: PositiveFloat = 1.5
    """An atom is alone with no neighbour within this multiple of the sum of their covalent radii."""

    visible_line: PositiveFloat = 1.0
    """Per cent of the strongest line. A routine powder pattern shows a line from here up."""
    visible_change: PositiveFloat = 3.0
    """The same for a change in a line that both structures have, which texture and thermal motion mimic."""
    line_width: PositiveFloat = 0.15
    """Degrees in 2θ. In a routine powder pattern, a stronger line this near hides a weaker one."""
    measured_strain: PositiveFloat = 0.03
    """How far a measured pattern's cell edges may differ from the structure's. Those of DFT are off by 2%."""


DEFAULT_SETTINGS = Settings()
