engine_tests += [
]
engine_tests += [
  'passes/property',
  'passes/nest',
]
