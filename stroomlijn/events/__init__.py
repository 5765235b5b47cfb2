"""The Kafka messages: schemas, encoding, decoding, partitioning and clients."""
