subdir('examples')

install_data('plan.schema.json', install_dir: get_option('datadir') / 'headroom')

if get_option('gui')
  install_data('icons' / app_id + '.svg',
    install_dir: get_option('datadir') / 'icons' / 'hicolor' / 'scalable' / 'apps',
  )
  import('i18n').merge_file(
    input: 'headroom.desktop.in',
    output: app_id + '.desktop',
    type: 'desktop',
    po_dir: meson.project_source_root() / 'po',
    install: true,
    install_dir: get_option('datadir') / 'applications',
  )
  install_data('headroom.mime.xml',
    rename: app_id + '.xml',
    install_dir: get_option('datadir') / 'mime' / 'packages',
  )
endif
