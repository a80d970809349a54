# OpenCL and CUDA are loaded at run time; building needs only OpenCL's headers.
cc.has_header('CL/cl.h', required: true)

engine_sources += files(
  'hr-cuda.c',
  'hr-cudnn.c',
  'hr-driver.c',
  'hr-gpu-cache.c',
  'hr-gpu-chain.c',
  'hr-gpu-device.c',
  'hr-gpu-fallback.c',
  'hr-gpu-kernels.c',
  'hr-gpu-products.c',
  'hr-gpu-queue.c',
  'hr-gpu-source.c',
  'hr-nvrtc.c',
  'hr-opencl.c',
  'hr-self-test.c',
)

engine_sources += import('gnome').compile_resources('hr-kernel-resources', 'kernels.gresource.xml',
  c_name: 'hr_kernels',
  extra_args: '--manual-register',
)
