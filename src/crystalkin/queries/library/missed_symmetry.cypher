// Entries whose atoms fit a higher space group or a smaller cell than they were given.
// $dataset = "": its name, or "" for all
// $shift = 0.1: how far an atom may move, in Å
// $strain = 0.02: how far the cell may strain
// No rows: no entry fits a higher group or a smaller cell within those limits
// First those that fit one when the atoms move, each with its highest. Then those that fit one as they stand.
MATCH (s:Structure)-[r:HAS_PARENT]->(:Label)
WHERE ($dataset = '' OR s.dataset = $dataset) AND r.shift <= $shift AND r.strain <= $strain
WITH s, max(r.subgroup_index) AS highest
MATCH (s)-[r:HAS_PARENT]->(l:Label)
WHERE r.subgroup_index = highest AND r.shift <= $shift AND r.strain <= $strain
RETURN s.id AS id, s.dataset AS dataset, s.formula AS formula, s.name AS name, s.space_group AS space_group,
       l.space_group AS fits_group, r.cell_multiple AS cell_multiple, r.shift AS shift, r.strain AS strain,
       l.sword AS label
ORDER BY shift, dataset, id, label
UNION ALL
MATCH (s:Structure)
WHERE ($dataset = '' OR s.dataset = $dataset) AND s.understated
RETURN s.id AS id, s.dataset AS dataset, s.formula AS formula, s.name AS name,
       coalesce(s.stated_group, s.space_group) AS space_group, s.space_group AS fits_group,
       s.cell_multiple AS cell_multiple, 0.0 AS shift, 0.0 AS strain, s.sword AS label
ORDER BY dataset, id
