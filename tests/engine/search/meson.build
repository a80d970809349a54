engine_tests += [
  'search/search',
  'search/regions',
  'search/fit',
]
