engine_tests += [
  'passes/bind',
]
engine_tests += [
  'passes/property',
  'passes/nest',
]
