if get_option('gui')
  executable('bench-window', 'bench-window.c', dependencies: widget_dep)
endif
if not meson.is_cross_build()
  executable('bench-peak', 'bench-peak.c',
    c_args: ['-O2', '-march=native', '-ffp-contract=fast'],
    dependencies: dependency('openmp'),
  )
endif
