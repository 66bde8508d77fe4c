// Entries that repeat an earlier id of their dataset: one formula, and one phase or a noisy copy of it.
// $dataset = "": its name, or "" for each dataset in turn
// $shift = 0.1: how far the atoms of an ordered copy in another space group may lie, in Å
// $strain = 0.03: how far its cell may be strained
// No rows: no two entries of one dataset are the same phase with the same formula
MATCH (s:Structure)-[:IS_PHASE]->(p:Phase)
WHERE $dataset = '' OR s.dataset = $dataset
WITH p, s.dataset AS dataset, s.formula AS formula, min(s.id) AS earliest
OPTIONAL MATCH (p)-[d:DESCENDS_FROM]-(:Phase)<-[:IS_PHASE]-(t:Structure)
WHERE p.ordered AND t.ordered AND t.dataset = dataset AND t.formula = formula AND t.id < earliest
  AND d.shift <= $shift AND d.strain <= $strain
WITH p, dataset, formula, earliest, min(t.id) AS elsewhere
WITH p, dataset, formula, coalesce(elsewhere, earliest) AS duplicate_of
MATCH (p)<-[:IS_PHASE]-(s:Structure)
WHERE s.dataset = dataset AND s.formula = formula AND s.id <> duplicate_of
RETURN s.id AS id, duplicate_of, dataset, formula, s.name AS name, s.sword AS label, s.citation AS citation
ORDER BY dataset, duplicate_of, id
