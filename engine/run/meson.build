engine_sources += files(
  'hr-child.c',
  'hr-compare.c',
  'hr-confirm.c',
  'hr-inputs.c',
  'hr-measure-onnxruntime.c',
  'hr-measure.c',
  'hr-onnxruntime.c',
  'hr-resolve.c',
  'hr-run.c',
  'hr-stage.c',
  'hr-stand-ins.c',
  'hr-step-sampler.c',
)

engine_sources += files(
  'ranks/hr-measure-ranks.c',
  'ranks/hr-rank-run.c',
  'ranks/hr-ranks.c',
  'hr-accumulate.c',
  'hr-calibrate.c',
  'hr-executor-walk.c',
  'hr-executor-weights.c',
  'hr-executor.c',
  'hr-lane.c',
)
