draw_sources += files('hr-palette.c', 'hr-text.c')
