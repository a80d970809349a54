engine_tests += [
  'base/file',
  'base/scalar',
  'base/units',
]
