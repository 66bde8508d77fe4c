MATCH (child:StructureType)-[d:DERIVES_FROM]->(parent:StructureType)
RETURN child.key AS from_key, parent.key AS to_key, d.direct AS direct, d.mixes_ions AS mixes_ions,
       d.subgroup_index AS subgroup_index, d.subgroup_kind AS subgroup_kind, d.shift AS shift, d.strain AS strain
