// What an ingest must know of a dataset to tell new, changed and unchanged entries apart.
MATCH (s:Structure)
WHERE s.dataset = $dataset
RETURN s.id AS id, s.digest AS digest, s.sword AS label, s.chemical_system AS system, s.host_system AS host,
       s.named_after AS named_after
