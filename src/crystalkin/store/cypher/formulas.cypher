MATCH (s:Structure)
RETURN s.key AS key, s.formula AS formula, s.chemical_system AS system
