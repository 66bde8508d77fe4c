UNWIND $keys AS wanted
MATCH (c:TypeCatalogue {key: wanted})
RETURN c.dataset AS dataset, c.wyckoff_set AS wyckoff_set, c.catalogue AS catalogue, c.failure AS failure
