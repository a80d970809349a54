engine_tests += [
  'base/columns',
  'base/file',
  'base/scalar',
  'base/units',
]
