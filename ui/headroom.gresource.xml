<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/headroom">
    <file>style.css</file>
    <file alias="icons/scalable/apps/org.headroom.Headroom.svg">icons/org.headroom.Headroom.svg</file>
  </gresource>
</gresources>
