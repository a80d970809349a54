draw_sources += files('hr-selection.c')
