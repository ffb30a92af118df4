"""What users call: `Model`, its options, its responses and its streams, on any backend."""
