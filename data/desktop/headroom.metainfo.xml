<?xml version="1.0" encoding="UTF-8"?>
<component type="desktop-application">
  <id>org.headroom.Headroom</id>
  <name>Headroom</name>
  <summary>See where a neural network’s memory goes, and make it fit</summary>
  <metadata_license>CC0-1.0</metadata_license>
  <project_license>Apache-2.0</project_license>
  <description>
    <p>Headroom opens an ONNX model, and draws its graph and its memory at every step. It finds a plan that computes the large tensors in chunks, and runs the model to confirm the saving.</p>
    <p>A plan can be exported for ONNX Runtime or PyTorch. Examples and guided lessons are included, and nothing needs a network.</p>
  </description>
  <!-- AppStream insists on a home page. There is none, so this is a reserved name. -->
  <url type="homepage">https://headroom.invalid/</url>
  <launchable type="desktop-id">org.headroom.Headroom.desktop</launchable>
  <translation type="gettext">headroom</translation>
  <provides>
    <binary>headroom</binary>
    <binary>headroom-cli</binary>
    <mediatype>application/x-onnx</mediatype>
    <mediatype>application/x-pytorch-pt2</mediatype>
    <mediatype>application/x-headroom-plan+json</mediatype>
    <mediatype>application/x-headroom-lesson+json</mediatype>
  </provides>
  <supports>
    <control>keyboard</control>
    <control>pointing</control>
  </supports>
  <content_rating type="oars-1.1"/>
  <releases>
    <release version="0.1.0" date="2026-12-25"/>
  </releases>
</component>
