engine_sources += files(
  'hr-expr.c',
  'hr-lowering.c',
  'hr-node.c',
  'hr-rule-builder.c',
  'hr-shapes.c',
  'hr-sizer.c',
)
