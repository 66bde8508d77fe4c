// The whole node, as its properties depend on the format. A server may hold other people's headers.
MATCH (h:Header {name: 'crystalkin'})
WHERE h.settings IS NOT NULL
RETURN h AS node
