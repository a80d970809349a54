engine_sources += files(
  'hr-backward.c',
  'hr-formula.c',
  'hr-frozen.c',
  'hr-gradient.c',
  'hr-gradients-formulas.c',
  'hr-gradients-moves.c',
  'hr-gradients-products.c',
  'hr-learning.c',
  'hr-loss.c',
  'hr-rule-cache.c',
)
