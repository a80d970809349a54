diagram_test_dep = declare_dependency(
  link_with: static_library('test-diagram-support', 'hr-test-diagram.c', dependencies: draw_dep),
  dependencies: [draw_dep, test_support_dep],
)

foreach name : ['diagram', 'outline', 'scene']
  test(name,
    executable('test-' + name, 'test-' + name + '.c', dependencies: diagram_test_dep),
    env: test_env, protocol: 'tap', suite: 'graph', timeout: 300,
  )
endforeach
