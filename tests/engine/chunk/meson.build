engine_tests += [
  'chunk/nest',
  'chunk/property',
]
