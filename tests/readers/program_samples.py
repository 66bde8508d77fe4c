"""Small files in the forms of simulation programs. Each run relaxes CsCl from 4.0 to 4.2 Å."""

SHELX = """TITL tenorite in C2/c
CELL 0.71073 4.684 3.423 5.129 90 99.54 90
ZERR 4 0.001 0.001 0.001 0 0.01 0
LATT 7
SYMM -X, Y, 0.5 - Z
SFAC CU ZN O
UNIT 3 1 4
L.S. 4 0 0
REM a remark that ends in =
FVAR 1.2 0.75
CU1 1 10.25 10.25 10.0 20.5 0.01 0.01 =
   0.01 0 0 0
ZN1 2 0.25 0.25 0 -20.5 0.01 ! the rest of the site
O1 3 0 0.418 0.25 10.5 0.01
HKLF 4
END
Q1 1 0.1 0.1 0.1 11.0 0.05 0.5
"""
AIRSS = """TITL CsCl-1 0.0 74.1 -12.5 0 0 2 (Pm-3m) n - 1
CELL 1.5418 4.2 4.2 4.2 90 90 90
LATT -1
SFAC Cs Cl
Cs 1 0 0 0 1.0 0.5
Cl 2 0.5 0.5 0.5 1.0 -0.5
END
"""
CASTEP_CELL = """%BLOCK LATTICE_ABC
nm
0.42 0.42 0.42 ! edges
90 90 90
%ENDBLOCK LATTICE_ABC
%block positions_abs
Cs:1 0 0 0 MIXTURE=( 1 0.75 )
Rb 0 0 0 MIXTURE:(1 0.25) SPIN=1
Cl 2.1 2.1 2.1
%endblock positions_abs
"""
AIMS = """# caesium chloride
lattice_vector 4 0 0
lattice_vector 0 4 0
lattice_vector 0 0 4
atom_frac 0.25 0.25 0.25 Cs
    initial_moment 1
atom 3 3 3 Cl # Cartesian
"""
DUMP = """ITEM: TIMESTEP
100
ITEM: NUMBER OF ATOMS
2
ITEM: BOX BOUNDS xy xz yz pp pp pp
0 5 1
0 4 0
0 4 0
ITEM: ATOMS id type element xs ys zs
1 1 Cs 0 0 0
2 2 Cl 0.5 0.5 0.5
"""
DATA = """caesium chloride

2 atoms
2 atom types
0 4 xlo xhi
0 4 ylo yhi
0 4 zlo zhi

Masses

1 132.9
2 35.45

Atoms # atomic

1 1 0 0 0
2 2 2 2 2
"""


def _vectors(edge, form):
    return "".join(form.format(*(edge * (i == j) for j in range(3)), i + 1) for i in range(3))


def _xml_structure(edge, name=""):
    basis = _vectors(edge, "<v>{} {} {}</v>")
    return (
        f'<structure {name}><crystal><varray name="basis">{basis}</varray></crystal>'
        '<varray name="positions"><v>0 0 0</v><v>.5 .5 .5</v></varray></structure>'
    )


def _xml_energy(free, zero):
    return f'<energy><i name="e_fr_energy">{free}</i><i name="e_0_energy">{zero}</i></energy>'


def _xml_step(edge):
    electronic = f"<scstep>{_xml_energy(-edge, -edge + 0.1)}</scstep>"
    return f"<calculation>{electronic}{_xml_structure(edge)}{_xml_energy(-edge, 0)}</calculation>\n"


VASPRUN = f"""<?xml version="1.0" encoding="ISO-8859-1"?>
<modeling>
<atominfo><array name="atoms"><set><rc><c>Cs</c></rc><rc><c>Cl</c></rc></set></array></atominfo>
{_xml_structure(4.0, 'name="initialpos"')}
{_xml_step(4.0)}{_xml_step(4.2)}{_xml_structure(4.2, 'name="finalpos"')}</modeling>
"""


def _outcar_step(edge):
    return f"""----- Iteration    1(   1)  -----
      direct lattice vectors                 reciprocal lattice vectors
{_vectors(edge, "  {:.6f} {:.6f} {:.6f}  0.0 0.0 0.0" + chr(10))}
 POSITION                                       TOTAL-FORCE (eV/Angst)
 -----
  0.0 0.0 0.0  0.0 0.0 0.0
  {edge / 2} {edge / 2} {edge / 2}  0.0 0.0 0.0
  FREE ENERGIE OF THE ION-ELECTRON SYSTEM (eV)
  -----
  free  energy   TOTEN  = {-edge} eV

  energy  without entropy= {-edge}  energy(sigma->0) = {-edge + 0.1:.1f}
"""


_POTCARS = " POTCAR:    PAW_PBE Cs_sv 08Apr2002\n POTCAR:    PAW_PBE Cl 06Sep2000\n"
OUTCAR = f""" vasp.6.3.0 20Jan22
{_POTCARS * 2}   ions per type =               1   1
{_outcar_step(4.0)}{_outcar_step(4.2)} General timing and accounting informations for this job:
"""
ESPRESSO_OUTPUT = f"""
     Program PWSCF v.7.2 starts on  1Jan2024
     number of atoms/cell      =            2
     number of atomic types    =            2
     celldm(1)=   7.558904  celldm(2)=   0.000000  celldm(3)=   0.000000
     crystal axes: (cart. coord. in units of alat)
{_vectors(1, "               a({3}) = (   {0:.6f}   {1:.6f}   {2:.6f} )" + chr(10))}
     site n.     atom                  positions (alat units)
         1           Cs  tau(   1) = (   0.0000000   0.0000000   0.0000000  )
         2           Cl  tau(   2) = (   0.5000000   0.5000000   0.5000000  )
!    total energy              =      -1.00000000 Ry
CELL_PARAMETERS (angstrom)
{_vectors(4.2, "{} {} {}" + chr(10))}
ATOMIC_POSITIONS (crystal)
Cs 0 0 0
Cl 0.5 0.5 0.5
!    total energy              =      -2.00000000 Ry
   JOB DONE.
"""
RUNS = {
    "vasprun.xml": (VASPRUN, -4.1),
    "OUTCAR": (OUTCAR, -4.1),
    "relax.pwo": (ESPRESSO_OUTPUT, -27.21138),
}
