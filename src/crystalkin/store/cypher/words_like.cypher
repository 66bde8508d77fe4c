// In the id, name or DOI, or in a value of the source's other columns, which are stored as JSON.
MATCH (s:Structure)
WITH s, coalesce(lower(s.name) =~ $pattern, false) AS named
WHERE named OR lower(s.id) =~ $pattern OR lower(s.doi) =~ $pattern OR lower(s.properties) =~ $in_values
RETURN s.key AS key, named, size(s.id) AS length
ORDER BY named DESC, length, key
