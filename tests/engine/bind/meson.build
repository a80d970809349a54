engine_tests += [
  'bind/bind',
]
