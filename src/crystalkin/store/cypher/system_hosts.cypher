// The structures that lie in a chemical system once their trace elements are ignored.
// With HOST_IS_PHASE alone, ladybug scans every structure of a database that has no such edge.
MATCH (:ChemicalSystem {name: $key})<-[:IN_SYSTEM]-(p:Phase)<-[:IS_PHASE|HOST_IS_PHASE]-(s:Structure)
WHERE s.host_system = $key
RETURN s.key AS key, p.key AS phase, s.id AS id, s.dataset AS dataset, s.sword AS label,
       s.formula AS formula, s.name AS name, s.citation AS citation, s.doi AS doi, s.host AS specimen
