// The structures that have this label as a parent. The paper's rule walks the edges marked `paper`.
MATCH (:Label {sword: $key})<-[r:HAS_PARENT]-(s:Structure)
RETURN s.key AS key, s.id AS id, s.dataset AS dataset, s.sword AS label, s.ordered AS ordered,
       s.formula AS formula, s.fractions AS fractions, s.name AS name, s.citation AS citation, s.doi AS doi, r.paper AS paper
