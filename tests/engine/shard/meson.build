engine_tests += [
  'shard/sharding',
]
