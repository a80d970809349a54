engine_tests += [
  'train/backward',
  'train/rules',
]
