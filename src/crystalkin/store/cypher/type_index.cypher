MATCH (t:StructureType)
WHERE t.wyckoff_set IS NOT NULL
RETURN t.key AS key, t.wyckoff_set AS wyckoff_set, t.parent_sets AS parent_sets
