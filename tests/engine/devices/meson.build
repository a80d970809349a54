engine_tests += ['devices/cpu']

kernel_cases = static_library('kernel-cases', 'kernel-cases.c', 'kernel-layout.c', 'kernel-reference.c',
  dependencies: test_support_dep,
)
device_tests = {}
foreach name : ['kernels', 'sequences', 'attention', 'gpu']
  device_tests += {name: executable('test-' + name, 'test-' + name + '.c',
    dependencies: test_support_dep,
    link_with: kernel_cases,
  )}
endforeach

# The one table, on every device and with each instruction set. A device that is absent is skipped.
foreach name, settings : {
  'cpu': [],
  'cpu-avx2': ['HEADROOM_CPU_ISA=avx2'],
  'cpu-baseline': ['HEADROOM_CPU_ISA=baseline', 'ONEDNN_MAX_CPU_ISA=SSE41'],
  'opencl': ['HEADROOM_TEST_DEVICE=opencl'],
  'cuda': ['HEADROOM_TEST_DEVICE=cuda'],
}
  suites = name == 'cpu' ? ['engine', 'devices'] : ['devices']
  test('kernels-' + name, find_program('env'),
    args: [settings, device_tests['kernels']],
    env: test_env, protocol: 'tap', suite: suites, timeout: 900, priority: 5,
  )
  if name.startswith('cpu')
    test('attention-' + name, find_program('env'),
      args: [settings, device_tests['attention']],
      env: test_env, protocol: 'tap', suite: suites,
    )
  endif
endforeach

# After the table, which leaves most of its kernels in the cache.
test('gpu', device_tests['gpu'],
  env: test_env, protocol: 'tap', suite: 'devices', timeout: 900, priority: -10,
)
