shared_library('nvrtc-builtins', 'builtins.c', soversion: '13.0', kwargs: stand_in_settings)
foreach name, version : {'nvrtc': '13', 'cublas': '13', 'cudnn': '9'}
  shared_library(name, name + '.c', soversion: version, link_with: stand_in_driver, kwargs: stand_in_settings)
endforeach
