subdir('cli')
subdir('workshop')

headroom_cli = executable('headroom-cli', cli_sources, dependencies: draw_dep, install: true)
if get_option('gui')
  headroom = executable('headroom', 'main.c', model_options_sources,
    dependencies: widget_dep,
    install: true,
  )
  headroom_workshop = executable('headroom-workshop', workshop_sources,
    dependencies: [engine_dep, dependency('libsoup-3.0', version: '>= 3.2')],
    install: true,
  )
endif
