engine_tests += [
  'read/reader',
  'read/stored',
]
