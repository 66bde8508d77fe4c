// The descents of a chemical system, with all their properties.
MATCH (:ChemicalSystem {name: $key})<-[:IN_SYSTEM]-(child:Phase)-[d:DESCENDS_FROM]->(parent:Phase)
RETURN child.key AS from_key, parent.key AS to_key, d.direct AS direct, d.subgroup_index AS subgroup_index,
       d.subgroup_kind AS subgroup_kind, d.shift AS shift, d.strain AS strain,
       d.transformation AS transformation, d.splitting AS splitting
