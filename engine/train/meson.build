engine_sources += files(
  'hr-backward.c',
  'hr-formula.c',
  'hr-frozen.c',
  'hr-learning.c',
  'hr-loss.c',
  'hr-rule-cache.c',
)
