// The phases that have an entry's structure type, with other elements.
// $entry: the id of a structure, or a label in its canonical spelling
// No rows: no phase with other elements has the entry's structure type
MATCH (start:Phase)
WHERE start.sword = $entry
   OR EXISTS { MATCH (start)<-[:IS_PHASE]-(named:Structure) WHERE named.id = $entry }
MATCH (start)-[:HAS_TYPE]->(t:StructureType)<-[:HAS_TYPE]-(p:Phase)<-[:IS_PHASE]-(s:Structure)
WHERE p.chemical_system <> start.chemical_system
WITH t, p, count(DISTINCT s.key) AS structures, min(s.id) AS example
MATCH (p)<-[:IS_PHASE]-(e:Structure)
WHERE e.id = example
RETURN t.name AS type, p.chemical_system AS system, p.sword AS label, p.ordered AS ordered, p.key AS phase,
       structures, example, min(e.formula) AS formula, min(e.name) AS name, min(e.citation) AS citation
ORDER BY type, system, label, phase
