subdir('cli')

headroom_cli = executable('headroom-cli', cli_sources, dependencies: draw_dep, install: true)
