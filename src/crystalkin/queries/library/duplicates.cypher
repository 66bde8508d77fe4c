// Entries that repeat another of their dataset: the same phase, with the same formula.
// $dataset = "": its name, or "" for each dataset in turn
// No rows: no two entries of one dataset are the same phase with the same formula
MATCH (s:Structure)-[:IS_PHASE]->(p:Phase)
WHERE $dataset = '' OR s.dataset = $dataset
WITH p, s.dataset AS dataset, s.formula AS formula, min(s.id) AS duplicate_of, count(*) AS copies
WHERE copies > 1
MATCH (p)<-[:IS_PHASE]-(s:Structure)
WHERE s.dataset = dataset AND s.formula = formula AND s.id <> duplicate_of
RETURN s.id AS id, duplicate_of, dataset, formula, s.name AS name, s.sword AS label, copies,
       s.citation AS citation
ORDER BY dataset, duplicate_of, id
