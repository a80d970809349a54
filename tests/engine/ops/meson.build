engine_tests += [
  'ops/node-cases',
  'ops/parts',
  'ops/table',
]
