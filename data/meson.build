subdir('examples')
subdir('lessons')

configure_file(input: 'cards.json', output: 'cards.json', copy: true,
  install_dir: get_option('datadir') / 'headroom',
)
install_data('plan.schema.json', install_dir: get_option('datadir') / 'headroom')

if get_option('gui')
  subdir('desktop')
  subdir('workshop')

  schema = files(app_id + '.gschema.xml')
  install_data(schema, install_dir: get_option('datadir') / 'glib-2.0' / 'schemas')
  # For a window that runs from the build folder.
  compiled_schema = import('gnome').compile_schemas(depend_files: schema)
endif
