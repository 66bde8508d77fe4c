// The Wyckoff sets of the phases that have no type yet.
MATCH (p:Phase)
WHERE p.wyckoff_set IS NOT NULL AND NOT EXISTS { MATCH (p)-[:HAS_TYPE]->(:StructureType) }
RETURN DISTINCT p.wyckoff_set AS wyckoff_set
