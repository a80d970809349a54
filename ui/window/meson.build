draw_sources += files(
  'hr-settings.c',
)
widget_sources += files(
  'hr-application.c',
  'hr-header.c',
  'hr-help.c',
  'hr-main-window-files.c',
  'hr-main-window.c',
  'hr-shortcuts.c',
  'hr-welcome.c',
  'hr-workspace-actions.c',
  'hr-workspace-export.c',
  'hr-workspace-jobs.c',
  'hr-workspace-lesson.c',
  'hr-workspace.c',
)
