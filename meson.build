project('headroom', 'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>= 1.0.0',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')

app_id = 'org.headroom.Headroom'
examples_dir = get_option('datadir') / 'headroom' / 'examples'

config = configuration_data()
config.set_quoted('HR_APP_ID', app_id)
config.set_quoted('GETTEXT_PACKAGE', 'headroom')
config.set_quoted('HR_VERSION', meson.project_version())
foreach folder : ['prefix', 'datadir', 'libdir', 'localedir']
  config.set_quoted('HR_' + folder.to_upper(), get_option(folder))
endforeach
configure_file(output: 'config.h', configuration: config)

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_74',
  '-DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_74',
  cc.get_supported_arguments(
    '-Wno-unused-parameter',
    '-Wno-missing-field-initializers',
    '-Wformat=2',
    '-Wno-format-nonliteral',
    '-Wmissing-prototypes',
    '-Wshadow',
    '-Wvla',
  ),
  language: 'c',
)

if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', '-Wno-pass-failed', language: 'c')
endif

root_include = include_directories('.')

subdir('engine')
if get_option('python')
  subdir('ui')
  subdir('app' / 'cli')
  subdir('app' / 'python')
  subdir('po')
  subdir_done()
endif
locale_dir = get_option('localedir')
subdir('data')
subdir('po')
subdir('ui')
subdir('app')
if meson.can_run_host_binaries()
  subdir('data' / 'shell')
endif
subdir('tests')

manual_dir = get_option('datadir') / 'doc' / 'headroom'
install_data('README.md', 'LICENSE', install_dir: manual_dir)
install_subdir('docs', install_dir: manual_dir)
