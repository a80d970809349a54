fuzz_dep = declare_dependency(
  link_with: static_library('headroom-fuzz', 'hr-fuzz.c', dependencies: test_support_dep),
  dependencies: test_support_dep,
)

executable('write-seeds', 'write-seeds.c', dependencies: fuzz_dep)

# Without libFuzzer they are only compiled, so that they stay in step with the engine.
foreach name, mutator : {'onnx': 'hr-mutate-wire.c', 'plan': [], 'pt2': [], 'tensor': []}
  build_target('fuzz-' + name, 'fuzz-' + name + '.c', mutator,
    target_type: get_option('fuzz') ? 'executable' : 'static_library',
    dependencies: fuzz_dep,
    link_args: '-fsanitize=fuzzer',
  )
endforeach
