MATCH (:StructureType {key: $key})<-[:HAS_TYPE]-(p:Phase)<-[:IS_PHASE]-(s:Structure)
RETURN p.key AS phase, p.chemical_system AS chemical_system, p.sword AS label, s.id AS id, s.dataset AS dataset,
       s.formula AS formula, s.name AS name
