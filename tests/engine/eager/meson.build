engine_tests += [
  'eager/debugger',
  'eager/session',
  'eager/stepping',
  'eager/summary',
  'eager/values',
]
