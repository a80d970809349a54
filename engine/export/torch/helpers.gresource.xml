<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/headroom/torch">
    <file>helpers.py</file>
  </gresource>
</gresources>
