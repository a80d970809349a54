subdir('examples')

if get_option('gui')
  install_data('icons' / app_id + '.svg',
    install_dir: get_option('datadir') / 'icons' / 'hicolor' / 'scalable' / 'apps',
  )
endif
