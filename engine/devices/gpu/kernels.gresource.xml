<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/headroom/kernels">
    <file alias="axis.cl">../hr-window-axis.h</file>
    <file alias="args.cl">hr-gpu-args.h</file>
    <file alias="common.cl">kernels/common.cl</file>
    <file alias="index.cl">kernels/index.cl</file>
    <file alias="lines.cl">kernels/lines.cl</file>
    <file alias="map-ops.cl">kernels/map-ops.cl</file>
    <file alias="map.cl">kernels/map.cl</file>
    <file alias="prelude.cl">kernels/prelude.cl</file>
    <file alias="product.cl">kernels/product.cl</file>
    <file alias="rows.cl">kernels/rows.cl</file>
    <file alias="team.cl">kernels/team.cl</file>
    <file alias="walk.cl">kernels/walk.cl</file>
    <file alias="window.cl">kernels/window.cl</file>
  </gresource>
</gresources>
