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
  }
  foreach program : ['kernels', 'attention', 'sequences']
    test(program + '-' + name, find_program('env'),
      args: [settings, device_tests[program]],
      env: test_env, protocol: 'tap', timeout: 300,
      suite: name == 'cpu' ? ['engine', 'devices'] : ['devices'],
    )
  endforeach
endforeach

foreach device, sequences : {'pocl': ['/long'], 'rusticl': ['/long/sums'], 'oclgrind': [], 'cuda': ['/']}
  device_settings = {'env': test_env, 'protocol': 'tap', 'suite': 'devices', 'timeout': 900, 'priority': 5}
  test('kernels-' + device, on_device, args: [device, device_tests['kernels']], kwargs: device_settings)
  foreach path : sequences
    test('sequences-' + device, on_device,
      args: [device, device_tests['sequences'], path == '/' ? [] : ['-p', path]],
      kwargs: device_settings,
    )
  endforeach
endforeach

# After the table, which leaves most of its kernels in the cache.
test('gpu', device_tests['gpu'],
  env: test_env, protocol: 'tap', suite: 'devices', timeout: 900, priority: -10,
)
