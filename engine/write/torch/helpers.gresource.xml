<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/headroom/torch">
    <file>helpers/elementwise.py</file>
    <file>helpers/gradients.py</file>
    <file>helpers/indexing.py</file>
    <file>helpers/layers.py</file>
    <file>helpers/memory.py</file>
    <file>helpers/quantised.py</file>
    <file>helpers/recurrent.py</file>
    <file>helpers/reductions.py</file>
    <file>helpers/resizing.py</file>
    <file>helpers/windows.py</file>
  </gresource>
</gresources>
