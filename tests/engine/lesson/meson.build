foreach name : ['lesson-file', 'lessons']
  test(name, executable('test-' + name, 'test-' + name + '.c', dependencies: test_support_dep),
    depends: teaching_data, env: test_env, protocol: 'tap', suite: ['engine', 'lesson'], timeout: 300,
  )
endforeach
