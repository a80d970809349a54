# All that is particular to Linux, or to Unix beyond reading and writing files.
engine_sources += files(
  'hr-folders.c',
  'hr-library.c',
  'hr-machine.c',
  'hr-meter.c',
  'hr-pages.c',
  'hr-process.c',
  'hr-sandbox.c',
  'hr-streams.c',
  'hr-temporary.c',
)
engine_deps += [dependency('gio-unix-2.0'), dependency('dl')]
