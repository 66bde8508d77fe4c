// Whole nodes, as their properties depend on the format. A server may hold other people's datasets.
MATCH (d:Dataset)
WHERE d.complete IS NOT NULL AND d.kind IN ['experimental', 'computed', 'generated', 'unspecified']
RETURN d AS node
ORDER BY d.name
