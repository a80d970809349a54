# What makes Headroom known to the desktop. gettext knows each kind of file by its name.
i18n = import('i18n')
po_dir = meson.project_source_root() / 'po'

i18n.merge_file(
  input: 'headroom.desktop.in',
  output: app_id + '.desktop',
  type: 'desktop',
  po_dir: po_dir,
  install: true,
  install_dir: get_option('datadir') / 'applications',
)
i18n.merge_file(
  input: 'headroom.metainfo.xml',
  output: app_id + '.metainfo.xml',
  po_dir: po_dir,
  install: true,
  install_dir: get_option('datadir') / 'metainfo',
)
install_data('headroom.mime.xml',
  rename: app_id + '.xml',
  install_dir: get_option('datadir') / 'mime' / 'packages',
)
install_data('..' / 'icons' / app_id + '.svg',
  install_dir: get_option('datadir') / 'icons' / 'hicolor' / 'scalable' / 'apps',
)

import('gnome').post_install(
  glib_compile_schemas: true,
  gtk_update_icon_cache: find_program('gtk4-update-icon-cache', 'gtk-update-icon-cache', required: false).found(),
  update_desktop_database: find_program('update-desktop-database', required: false).found(),
  update_mime_database: find_program('update-mime-database', required: false).found(),
)
