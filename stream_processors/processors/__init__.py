"""One batch processor per Kafka topic."""
