draw_sources += files('hr-handout.c', 'hr-picture.c', 'hr-report.c', 'hr-sheet.c')
