MATCH (:Dataset {name: $key})<-[:IN_DATASET]-(s:Structure)
RETURN s.crystal AS crystal
