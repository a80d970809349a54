test_env = environment({
  'G_TEST_SRCDIR': meson.current_source_dir(),
  'G_TEST_BUILDDIR': meson.current_build_dir(),
  'G_DEBUG': 'fatal-warnings',
  'LC_ALL': 'C.UTF-8',
  # Keeps a person's calibration and settings out of the tests.
  'XDG_CONFIG_HOME': meson.current_build_dir() / 'config',
})

subdir('support')

# Each is engine/FOLDER/test-NAME.c, written FOLDER/NAME.
engine_tests = []
subdir('engine')

foreach path : engine_tests
  folder = path.split('/')[0]
  name = path.split('/')[1]
  test(name,
    executable('test-' + name, 'engine' / folder / 'test-' + name + '.c', dependencies: test_support_dep),
    env: test_env, protocol: 'tap', suite: folder, timeout: 300,
  )
endforeach
