draw_sources += files('hr-palette.c')
