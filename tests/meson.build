test_env = environment({
  'G_TEST_SRCDIR': meson.current_source_dir(),
  'G_TEST_BUILDDIR': meson.current_build_dir(),
  'HEADROOM_BUILD': meson.project_build_root(),
  'G_SLICE': 'always-malloc',
  # PoCL's LLVM replaces a thread's signal stack, which ASan would then fail to free. And GCC 12's
  # leak checker crashes when it misreads where a loaded library's thread-local block lies.
  'ASAN_OPTIONS': 'allocator_may_return_null=1:use_sigaltstack=0:intercept_tls_get_addr=0'
    # Fresh pages for the usual 256 MiB take a quarter of a short command's time.
    + ':quarantine_size_mb=8',
  'LSAN_OPTIONS': 'print_suppressions=0:suppressions=' + meson.current_source_dir() / 'leaks.supp',
  'UBSAN_OPTIONS': 'halt_on_error=1:print_stacktrace=1',
  # Meson would have the C library fill each block that Python takes or frees.
  'MALLOC_PERTURB_': '0',
  # Tests run side by side, so idle threads must not spin.
  'OMP_WAIT_POLICY': 'passive',
  # Mesa's drivers, where they are installed, leak as they load.
  'OCL_ICD_VENDORS': 'pocl.icd',
  # Else PoCL compiles each kernel twice.
  'POCL_WORK_GROUP_SPECIALIZATION': '0',
  'G_DEBUG': 'fatal-warnings',
  'ORT_DISABLE_TELEMETRY': '1',
  'LC_ALL': 'C.UTF-8',
  'LANGUAGE': 'C',
  # Keeps a person's calibration and settings out of the tests.
  'XDG_CONFIG_HOME': meson.current_build_dir() / 'config',
  'XDG_CACHE_HOME': meson.current_build_dir() / 'cache',
})

subdir('support')
subdir('stand-ins')
subdir('oracle')
subdir('fuzz')

# Each is engine/FOLDER/test-NAME.c, written FOLDER/NAME.
engine_tests = []
subdir('engine')

foreach path : engine_tests
  folder = path.split('/')[0]
  name = path.split('/')[1]
  test(name,
    executable('test-' + name, 'engine' / folder / 'test-' + name + '.c', dependencies: test_support_dep),
    env: test_env, protocol: 'tap', suite: ['engine', folder], timeout: 300,
  )
endforeach

test('layout', find_program('python3'), args: files('test_layout.py'), suite: 'engine')

subdir('ui')
subdir('bench')
