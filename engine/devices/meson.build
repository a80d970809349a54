engine_sources += files(
  'hr-cards.c',
  'hr-device-list.c',
  'hr-device.c',
  'hr-fusion.c',
  'hr-kernel.c',
  'hr-matmul.c',
  'hr-resample.c',
  'hr-walk.c',
  'hr-window.c',
)

subdir('cpu')
subdir('gpu')
