engine_tests += [
  'step/debugger',
  'step/session',
  'step/stepping',
  'step/summary',
  'step/values',
]
