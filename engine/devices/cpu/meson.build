engine_deps += [
  dependency('openmp'),
  cc.find_library('dnnl', has_headers: 'dnnl.h'),
]

engine_sources += files(
  'hr-attention.c',
  'hr-cpu-conv.c',
  'hr-cpu-device.c',
  'hr-cpu-index.c',
  'hr-cpu-lines.c',
  'hr-cpu-map.c',
  'hr-cpu-matmul.c',
  'hr-cpu-normalise.c',
  'hr-cpu-pool.c',
  'hr-cpu-reduce.c',
  'hr-cpu-resample.c',
  'hr-cpu.c',
  'hr-float-conv.c',
  'hr-gemm.c',
  'hr-interleaved.c',
  'hr-queue.c',
  'hr-rows.c',
  'hr-scaling.c',
  'hr-simd-select.c',
  'hr-strips.c',
  'hr-team.c',
  'hr-values-apply.c',
  'hr-winograd.c',
)

# The inner loops, which read the same bytes as several types.
vector_args = [
  get_option('optimization') == '0' ? '-O0' : '-O3',
  '-funroll-loops',
  '-fno-math-errno',
  '-fno-trapping-math',
  '-fno-strict-aliasing',
  '-ffp-contract=fast',
]
engine_parts += static_library('headroom-loops', 'hr-product.c', 'hr-values.c', 'hr-words.c',
  c_args: vector_args,
  include_directories: root_include,
  dependencies: engine_deps,
)

instruction_sets = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  instruction_sets += {
    'avx2': ['-mavx2', '-mfma', '-mtune=haswell'],
    'avx512': ['-mavx512bw', '-mavx512dq', '-mavx512vl', '-mfma', '-mprefer-vector-width=512'],
  }
endif
foreach name, flags : instruction_sets
  engine_parts += static_library('headroom-' + name, 'hr-simd.c',
    c_args: ['-DHR_SIMD=' + name, vector_args, flags],
    include_directories: root_include,
    dependencies: engine_deps,
  )
endforeach
