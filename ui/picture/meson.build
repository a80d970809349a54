draw_sources += files('hr-picture.c', 'hr-report.c', 'hr-sheet.c')
