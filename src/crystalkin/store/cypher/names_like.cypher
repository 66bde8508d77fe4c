MATCH (s:Structure)
WHERE lower(s.name) =~ $pattern
RETURN s.key AS key
ORDER BY key
