engine_tests += ['sizes/sizes']
