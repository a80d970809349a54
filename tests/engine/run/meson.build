engine_tests += [
  'run/measuring',
]
