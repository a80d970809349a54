engine_tests += [
  'ops/node-cases',
  'ops/table',
]
