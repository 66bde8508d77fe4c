// The structures of a chemical system, each with its phase.
MATCH (:ChemicalSystem {name: $key})<-[:IN_SYSTEM]-(p:Phase)<-[:IS_PHASE]-(s:Structure)
RETURN s.key AS key, p.key AS phase, s.id AS id, s.dataset AS dataset, s.sword AS label,
       s.formula AS formula, s.name AS name, s.citation AS citation, s.doi AS doi, s.specimen AS specimen
