engine_sources += files(
  'hr-allocator.c',
  'hr-composites.c',
  'hr-ort-fusions.c',
  'hr-ort-kernels.c',
  'hr-ort-layout.c',
  'hr-ort-likeness.c',
  'hr-ort-order.c',
  'hr-ort.c',
  'hr-pytorch.c',
  'hr-runtime.c',
  'hr-study.c',
)
