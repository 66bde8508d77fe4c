// Group-subgroup polymorphs: ordered phases of one formula, with each parent that joins them.
// $formula = "": as the database writes it, such as Cu2GeS3, or "" for all
// First the pairs in which b descends from a, with its subgroup index as `steps`. Then those with a common
// parent, with the sum of their two indices.
// No rows: no two ordered phases of one formula are in one family
MATCH (s:Structure)-[:IS_PHASE]->(a:Phase)
WHERE s.ordered AND ($formula = '' OR s.formula = $formula)
WITH DISTINCT s.formula AS formula, a
MATCH (a)<-[d:DESCENDS_FROM]-(b:Phase)<-[:IS_PHASE]-(t:Structure)
WHERE t.ordered AND t.formula = formula
RETURN DISTINCT formula, a.key AS a_key, b.key AS b_key, a.sword AS via, true AS descent,
       d.subgroup_index AS steps
ORDER BY formula, a_key, b_key
UNION ALL
MATCH (s:Structure)-[:IS_PHASE]->(p:Phase)
WHERE s.ordered AND ($formula = '' OR s.formula = $formula)
WITH DISTINCT s.formula AS formula, p
MATCH (p)-[d:DESCENDS_FROM]->(parent:Phase)
WITH formula, parent, collect({key: p.key, steps: d.subgroup_index}) AS children
UNWIND children AS a
UNWIND children AS b
WITH formula, parent, a, b
WHERE a.key < b.key
RETURN formula, a.key AS a_key, b.key AS b_key, parent.sword AS via, false AS descent,
       a.steps + b.steps AS steps
ORDER BY formula, a_key, b_key, steps, via
