MATCH (s:Structure)-[:IS_PHASE]->(p:Phase)
WHERE s.ordered AND ($formula = '' OR s.formula = $formula)
RETURN s.formula AS formula, s.id AS id, s.dataset AS dataset, s.sword AS label, p.key AS phase,
       s.name AS name, s.citation AS citation
