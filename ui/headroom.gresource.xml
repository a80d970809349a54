<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/headroom">
    <file>chunks/hr-chunk-view.ui</file>
    <file>memory/hr-memory-view.ui</file>
    <file>plan/hr-rebuilt-list.ui</file>
    <file>plan/hr-region-list.ui</file>
    <file>plan/hr-region-row.ui</file>
    <file>plan/hr-remainder-card.ui</file>
    <file>plan/hr-summary-card.ui</file>
    <file>plan/hr-trial-card.ui</file>
    <file>plan/hr-why-banner.ui</file>
    <file>step/hr-step-page.ui</file>
    <file>window/hr-workspace.ui</file>
    <file>style.css</file>
    <file alias="icons/scalable/apps/org.headroom.Headroom.svg">icons/org.headroom.Headroom.svg</file>
  </gresource>
</gresources>
