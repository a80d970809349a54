test('chart',
  executable('test-chart', 'test-chart.c', dependencies: [draw_dep, test_support_dep]),
  env: test_env, protocol: 'tap', suite: 'ui', timeout: 300,
)
