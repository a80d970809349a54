engine_sources += files(
  'hr-onnx.c',
  'hr-origins.c',
  'hr-parser.c',
  'hr-side-file.c',
  'hr-sniff.c',
  'hr-stored.c',
  'hr-tensor-file.c',
  'hr-wire.c',
)
