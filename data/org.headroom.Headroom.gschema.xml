<?xml version="1.0" encoding="UTF-8"?>
<schemalist>
  <!-- The values are AdwColorScheme's. -->
  <enum id="org.headroom.Headroom.Style">
    <value nick="system" value="0"/>
    <value nick="light" value="1"/>
    <value nick="dark" value="4"/>
  </enum>
  <schema id="org.headroom.Headroom" path="/org/headroom/Headroom/">
    <key name="style" enum="org.headroom.Headroom.Style">
      <default>'system'</default>
      <summary>Light, dark, or as the system is</summary>
    </key>
    <key name="window-size" type="(ii)">
      <default>(1440, 900)</default>
      <summary>The window’s width and height</summary>
      <description>A window is never larger than the screen.</description>
    </key>
    <key name="window-maximized" type="b">
      <default>false</default>
      <summary>Whether the window is maximised</summary>
    </key>
    <key name="recent-files" type="as">
      <default>[]</default>
      <summary>The URIs of recent models and plans, newest first</summary>
    </key>
  </schema>
</schemalist>
