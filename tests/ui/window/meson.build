driver_dep = declare_dependency(
  link_with: static_library('headroom-test-driver', 'hr-driver.c',
    dependencies: [widget_dep, test_support_dep, dependency('gtk4-x11')],
  ),
  dependencies: [widget_dep, test_support_dep],
)

test_window = executable('test-window',
  'test-budget.c',
  'test-explaining.c',
  'test-files.c',
  'test-graph.c',
  'test-keeping.c',
  'test-lesson-texts.c',
  'test-lessons.c',
  'test-main-job.c',
  'test-memory.c',
  'test-mesh.c',
  'test-regions.c',
  'test-stepping.c',
  'test-training.c',
  'test-walk.c',
  'test-window.c',
  c_args: [
    '-DHR_EXAMPLE="@0@"'.format(example_model.full_path()),
    '-DHR_PROGRAM="@0@"'.format(headroom.full_path()),
  ],
  link_args: '-Wl,--wrap=hr_text_draw,--wrap=hr_lettering_draw',
  dependencies: driver_dep,
)

foreach part : [
  'lessons', 'main-job', 'memory', 'regions', 'files', 'graph', 'stepping', 'training', 'mesh',
  'keeping', 'budget',
  'explaining', 'lesson-texts',
]
  test('window-' + part, test_window,
    args: ['-p', '/' + part], depends: [teaching_data, headroom],
    env: test_env, protocol: 'tap', suite: 'window', timeout: 600,
  )
endforeach

# The toolkit has no frame pointers, so the leak checker needs the slow unwinder to tell whose a block is.
test('window-walk', test_window,
  args: ['-p', '/walk'],
  depends: [teaching_data, headroom],
  env: {
    'G_SLICE': 'always-malloc',
    'ASAN_OPTIONS': 'detect_leaks=1:fast_unwind_on_malloc=0:malloc_context_size=11:allocator_may_return_null=1:use_sigaltstack=0:intercept_tls_get_addr=0',
    'LSAN_OPTIONS': 'print_suppressions=0:suppressions=' + meson.current_source_dir() / 'leaks.supp',
    'UBSAN_OPTIONS': 'halt_on_error=1:print_stacktrace=1',
    'OMP_WAIT_POLICY': 'passive',
    'OCL_ICD_VENDORS': 'pocl.icd',
  },
  protocol: 'tap', suite: 'window', timeout: 600,
)
