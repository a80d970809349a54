test_support_dep = engine_dep
