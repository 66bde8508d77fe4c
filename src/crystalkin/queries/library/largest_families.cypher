// The roots of the largest trees, by how many phases descend from them.
// $limit = 20: how many
// No rows: no phase descends from another
MATCH (root:Phase)<-[:DESCENDS_FROM*1..20]-(p:Phase)
WHERE NOT EXISTS { MATCH (root)-[:DESCENDS_FROM]->(:Phase) }
WITH DISTINCT root, p
OPTIONAL MATCH (p)<-[:IS_PHASE]-(s:Structure)
RETURN root.sword AS label, root.chemical_system AS chemical_system, root.inferred AS inferred,
       root.key AS phase, count(DISTINCT p.key) AS descendants, count(s) AS structures
ORDER BY descendants DESC, structures DESC, phase
LIMIT $limit
