// Order-order subfamilies: a row for each ordered phase that shares a parent with another.
// $system = "": a chemical system such as Cu-Ge-S, or "" for all
// No rows: no two ordered phases share a parent
MATCH (parent:Phase)<-[:DESCENDS_FROM]-(child:Phase)
WHERE child.ordered AND NOT child.inferred AND ($system = '' OR parent.chemical_system = $system)
WITH parent, count(*) AS members
WHERE members > 1
MATCH (parent)<-[d:DESCENDS_FROM]-(child:Phase)<-[:IS_PHASE]-(s:Structure)
WHERE child.ordered
RETURN parent.sword AS parent_label, parent.inferred AS inferred, members, child.sword AS child_label,
       d.subgroup_index AS subgroup_index, parent.key AS parent_key, child.key AS child_key, min(s.id) AS example
ORDER BY parent_key, child_key
