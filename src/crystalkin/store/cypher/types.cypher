MATCH (t:StructureType)
WHERE t.wyckoff_set IS NOT NULL
RETURN t.key AS key, t.name AS name, t.space_group AS space_group, t.wyckoff AS wyckoff, t.formula AS formula,
       t.inferred AS inferred, t.phases AS phases, t.systems AS systems
