// The whole node, so that an upgrade can run this on every earlier format.
MATCH (s:Structure {key: $key})
RETURN s AS node
