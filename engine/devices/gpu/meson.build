# OpenCL and CUDA are loaded at run time; building needs only OpenCL's headers.
cc.has_header('CL/cl.h', required: true)

engine_sources += files(
  'hr-cuda.c',
  'hr-driver.c',
  'hr-gpu-cache.c',
  'hr-gpu-device.c',
  'hr-gpu-fallback.c',
  'hr-gpu-kernels.c',
  'hr-gpu-products.c',
  'hr-gpu-source.c',
  'hr-opencl.c',
  'hr-self-test.c',
)

engine_sources += import('gnome').compile_resources('hr-kernel-resources', 'kernels.gresource.xml',
  c_name: 'hr_kernels',
  extra_args: '--manual-register',
)
