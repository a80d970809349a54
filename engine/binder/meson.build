engine_sources += files(
  'hr-binder.c',
  'hr-expansion.c',
  'hr-folding.c',
  'hr-infer.c',
  'hr-scope.c',
)
