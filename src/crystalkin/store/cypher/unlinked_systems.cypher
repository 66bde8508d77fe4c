// The chemical systems whose linking failed, with the cause.
MATCH (c:ChemicalSystem)
WHERE c.unlinked IS NOT NULL
RETURN c.name AS name, c.unlinked AS cause
