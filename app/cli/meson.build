# The window takes the same options.
model_options_sources = files('hr-mesh-options.c', 'hr-model-options.c')

cli_sources = model_options_sources + files(
  'hr-chunk-option.c',
  'hr-cli.c',
  'hr-command-calibrate.c',
  'hr-command-confirm.c',
  'hr-command-devices.c',
  'hr-command-export.c',
  'hr-command-fit.c',
  'hr-command-inspect.c',
  'hr-command-lesson.c',
  'hr-command-plan.c',
  'hr-command-run.c',
  'hr-console.c',
  'hr-print-passes.c',
  'hr-report-devices.c',
  'hr-report.c',
  'hr-report-profile.c',
  'hr-report-training.c',
  'main.c',
)
