// Polymorphs under the paper's rule: ordered labels of one formula, with each parent label that they share.
// $formula = "": as the database writes it, such as Cu2GeS3, or "" for all
// No rows: no two ordered labels of one formula share a parent label
MATCH (s:Structure)-[r:HAS_PARENT]->(parent:Label)
WHERE r.paper AND s.ordered AND ($formula = '' OR s.formula = $formula)
WITH s.formula AS formula, parent.sword AS via, s.sword AS label, min(r.subgroup_index) AS steps
WITH formula, via, collect({key: label, steps: coalesce(steps, 0)}) AS children
UNWIND children AS a
UNWIND children AS b
WITH formula, via, a, b
WHERE a.key < b.key
RETURN formula, a.key AS a_key, b.key AS b_key, via, false AS descent, a.steps + b.steps AS steps
ORDER BY formula, a_key, b_key, steps, via
