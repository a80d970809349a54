subdir('cli')

headroom_cli = executable('headroom-cli', cli_sources, dependencies: draw_dep, install: true)
if get_option('gui')
  headroom = executable('headroom', 'main.c', model_options_sources,
    dependencies: widget_dep,
    install: true,
  )
endif
