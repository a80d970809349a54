engine_tests += [
  'program/program',
  'program/pack',
  'program/cost',
]
