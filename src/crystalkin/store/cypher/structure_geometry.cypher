MATCH (s:Structure {key: $key})
RETURN s.key AS key, s.id AS id, s.source AS source, s.properties AS properties,
       s.crystal AS crystal, s.specimen AS specimen, s.host AS host
