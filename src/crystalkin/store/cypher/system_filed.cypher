// Everything that is filed under a chemical system: its own structures, and the hosts of those with traces.
MATCH (:ChemicalSystem {name: $key})<-[:IN_SYSTEM]-(p:Phase)<-[:IS_PHASE|HOST_IS_PHASE]-(s:Structure)
RETURN s.key AS key, p.key AS phase, s.id AS id, s.chemical_system = $key AS own,
       s.formula AS formula, s.name AS name, s.citation AS citation, s.doi AS doi
