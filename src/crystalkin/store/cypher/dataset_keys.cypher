// An upgrade runs this on every earlier format.
MATCH (:Dataset {name: $key})<-[:IN_DATASET]-(s:Structure)
RETURN s.key AS key
