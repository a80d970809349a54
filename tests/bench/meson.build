if get_option('gui')
  executable('bench-window', 'bench-window.c', dependencies: widget_dep)
endif
