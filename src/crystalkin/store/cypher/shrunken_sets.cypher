// The Wyckoff sets of the types that have lost a phase.
MATCH (t:StructureType)
WHERE t.wyckoff_set IS NOT NULL
OPTIONAL MATCH (t)<-[:HAS_TYPE]-(p:Phase)
WITH t.key AS key, t.wyckoff_set AS wyckoff_set, t.size AS stored, count(p.key) AS present
WHERE present <> stored
RETURN DISTINCT wyckoff_set
