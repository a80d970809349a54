engine_tests += [
  'run/fusing',
  'run/measuring',
]
