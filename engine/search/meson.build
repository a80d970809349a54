engine_sources += files(
  'hr-advice.c',
  'hr-axis-names.c',
  'hr-candidates.c',
  'hr-fit.c',
  'hr-front.c',
  'hr-marks.c',
  'hr-rebuilds.c',
  'hr-regions.c',
  'hr-repeats.c',
  'hr-search.c',
  'hr-sequence.c',
  'hr-solve.c',
)
