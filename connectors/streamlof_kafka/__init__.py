"""Score Kafka topics with streamlof."""
