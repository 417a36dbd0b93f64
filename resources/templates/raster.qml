<!DOCTYPE qgis>
<qgis version="3.40" styleCategories="Symbology|CustomProperties">
  <customproperties>
    <Option type="Map">
      <Option type="QString" name="scorpan/title" value="{{ title }}"/>
      <Option type="QString" name="scorpan/bands" value="{{ bands }}"/>
    </Option>
  </customproperties>
  <pipe>
{{ renderer | safe }}
  </pipe>
</qgis>
