subdir('document')
subdir('memory')
subdir('graph')
subdir('overview')
subdir('picture')

if get_option('gui')
  subdir('window')
endif
