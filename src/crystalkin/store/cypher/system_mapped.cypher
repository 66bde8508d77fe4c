// What has been mapped in a crowded chemical system.
MATCH (c:ChemicalSystem {name: $key})
RETURN c.mapped AS mapped
