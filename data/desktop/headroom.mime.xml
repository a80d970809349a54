<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-onnx">
    <comment>ONNX model</comment>
    <generic-icon name="org.headroom.Headroom"/>
    <glob pattern="*.onnx"/>
  </mime-type>
  <mime-type type="application/x-pytorch-pt2">
    <comment>PyTorch exported program</comment>
    <sub-class-of type="application/zip"/>
    <generic-icon name="org.headroom.Headroom"/>
    <glob pattern="*.pt2"/>
  </mime-type>
  <mime-type type="application/x-headroom-plan+json">
    <comment>Headroom plan</comment>
    <sub-class-of type="application/json"/>
    <generic-icon name="org.headroom.Headroom"/>
    <glob pattern="*.plan.json"/>
    <magic>
      <match type="string" offset="0" value="{">
        <match type="string" offset="1:64" value="&quot;headroom-plan&quot;"/>
      </match>
    </magic>
  </mime-type>
  <mime-type type="application/x-headroom-lesson+json">
    <comment>Headroom lesson</comment>
    <sub-class-of type="application/json"/>
    <generic-icon name="org.headroom.Headroom"/>
    <glob pattern="*.lesson.json"/>
    <magic>
      <match type="string" offset="0" value="{">
        <match type="string" offset="1:64" value="&quot;headroom-lesson&quot;"/>
      </match>
    </magic>
  </mime-type>
</mime-info>
