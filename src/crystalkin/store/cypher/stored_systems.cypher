// Which of these chemical systems have a structure or a host.
UNWIND $keys AS key
MATCH (c:ChemicalSystem {name: key})
RETURN c.name AS name
