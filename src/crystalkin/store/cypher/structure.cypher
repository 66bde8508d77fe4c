MATCH (s:Structure {key: $key})-[:IS_PHASE]->(p:Phase)
RETURN s.id AS id, s.dataset AS dataset, s.formula AS formula, s.chemical_system AS chemical_system,
       s.space_group AS space_group, s.ordered AS ordered, s.sword AS label, p.key AS phase,
       s.source AS source, s.citation AS citation, s.properties AS properties, s.host_system AS host_system,
       s.name AS name, s.doi AS doi, s.repairs AS repairs
