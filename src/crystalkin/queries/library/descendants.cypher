// Every phase that descends from an entry.
// $entry: the id of a structure, or a label in its canonical spelling
// No rows: no phase in the database descends from the entry
MATCH (start:Phase)
WHERE start.sword = $entry
   OR EXISTS { MATCH (start)<-[:IS_PHASE|HOST_IS_PHASE]-(named:Structure) WHERE named.id = $entry }
MATCH (start)<-[:DESCENDS_FROM*1..20]-(p:Phase)
WITH DISTINCT p
OPTIONAL MATCH (p)<-[:IS_PHASE]-(s:Structure)
WITH p, count(s) AS structures, min(s.id) AS example
OPTIONAL MATCH (p)<-[:IS_PHASE]-(e:Structure)
WHERE e.id = example
RETURN p.sword AS label, p.space_group AS space_group, p.ordered AS ordered, p.inferred AS inferred,
       p.key AS phase, structures, example, min(e.formula) AS formula, min(e.name) AS name,
       min(e.citation) AS citation
ORDER BY space_group DESC, label, phase
