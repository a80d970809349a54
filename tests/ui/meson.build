subdir('document')
subdir('memory')
subdir('graph')
subdir('picture')

if get_option('gui')
  subdir('window')
endif
