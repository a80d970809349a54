engine_tests += [
  'memory/program',
  'memory/pack',
  'memory/cost',
]
