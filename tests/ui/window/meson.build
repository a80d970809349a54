driver_dep = declare_dependency(
  link_with: static_library('headroom-test-driver', 'hr-driver.c',
    dependencies: [widget_dep, test_support_dep, dependency('gtk4-x11')],
  ),
  dependencies: [widget_dep, test_support_dep],
)

test_window = executable('test-window',
  'test-budget.c',
  'test-files.c',
  'test-graph.c',
  'test-keeping.c',
  'test-lessons.c',
  'test-main-job.c',
  'test-memory.c',
  'test-mesh.c',
  'test-regions.c',
  'test-stepping.c',
  'test-training.c',
  'test-window.c',
  c_args: [
    '-DHR_EXAMPLE="@0@"'.format(example_model.full_path()),
    '-DHR_PROGRAM="@0@"'.format(headroom.full_path()),
  ],
  dependencies: driver_dep,
)

foreach part : [
  'lessons', 'main-job', 'memory', 'regions', 'files', 'graph', 'stepping', 'training', 'mesh',
  'keeping', 'budget',
]
  test('window-' + part, test_window,
    args: ['-p', '/' + part], depends: [teaching_data, headroom],
    env: test_env, protocol: 'tap', suite: 'window', timeout: 600,
  )
endforeach
