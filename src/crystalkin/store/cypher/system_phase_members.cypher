// The phases of a chemical system, each with its structures and hosts, if it has any.
MATCH (:ChemicalSystem {name: $key})<-[:IN_SYSTEM]-(p:Phase)
OPTIONAL MATCH (p)<-[:IS_PHASE|HOST_IS_PHASE]-(s:Structure)
RETURN p.key AS phase, s.key AS member
