// The phases of some Wyckoff sets, or of every one, each with its structures and its type.
MATCH (p:Phase)
WHERE p.wyckoff_set IS NOT NULL AND ($every OR p.wyckoff_set IN $sets)
OPTIONAL MATCH (p)<-[:IS_PHASE]-(s:Structure)
OPTIONAL MATCH (p)-[:HAS_TYPE]->(t:StructureType)
RETURN p.key AS phase, p.wyckoff_set AS wyckoff_set, s.key AS entry, t.key AS type
