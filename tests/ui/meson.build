subdir('graph')
subdir('picture')
