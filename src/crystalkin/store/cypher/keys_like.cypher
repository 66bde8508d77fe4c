MATCH (s:Structure)
WHERE lower(s.key) =~ $pattern
RETURN s.key AS key
ORDER BY key
