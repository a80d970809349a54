engine_tests += [
  'plan/plan-file',
]
