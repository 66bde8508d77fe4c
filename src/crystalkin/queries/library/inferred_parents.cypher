// The parents that nobody has made, by how many ordered children they have.
// $limit = 20: how many
// No rows: no inferred parent has an ordered child
MATCH (parent:Phase)<-[:DESCENDS_FROM]-(child:Phase)
WHERE parent.inferred AND child.ordered AND NOT child.inferred
RETURN parent.sword AS label, parent.chemical_system AS chemical_system, parent.key AS phase,
       count(*) AS ordered_children
ORDER BY ordered_children DESC, phase
LIMIT $limit
