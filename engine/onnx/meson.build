engine_sources += files(
  'hr-wire.c',
)
