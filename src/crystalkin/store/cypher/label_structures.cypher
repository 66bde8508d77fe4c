// The structures whose own label this is.
MATCH (:Label {sword: $key})<-[:HAS_LABEL]-(s:Structure)
RETURN s.key AS key, s.id AS id, s.dataset AS dataset, s.sword AS label, s.ordered AS ordered,
       s.formula AS formula, s.fractions AS fractions, s.name AS name, s.citation AS citation, s.doi AS doi
