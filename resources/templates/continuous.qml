<rasterrenderer type="singlebandpseudocolor" band="{{ band }}" opacity="1" alphaBand="-1" classificationMin="{{ scale.low }}" classificationMax="{{ scale.high }}">
  <rastershader>
    <colorrampshader colorRampType="INTERPOLATED" classificationMode="1" clip="0" minimumValue="{{ scale.low }}" maximumValue="{{ scale.high }}">
      {# Without a source ramp, QGIS turns to Spectral as soon as the user changes the range. #}
      <colorramp type="gradient" name="[source]">
        <Option type="Map">
          <Option type="QString" name="color1" value="{{ scale.colours[0] }}"/>
          <Option type="QString" name="color2" value="{{ scale.colours[-1] }}"/>
          <Option type="QString" name="stops" value="{% for colour in scale.colours[1:-1] %}{{ '%.4g' % (loop.index / (loop.length + 1)) }};{{ colour }}{{ '' if loop.last else ':' }}{% endfor %}"/>
        </Option>
      </colorramp>
      {% for value, colour in stops %}
      <item value="{{ value }}" color="{{ colour }}" alpha="255" label="{{ '%.4g' % value }}{{ unit }}"/>
      {% endfor %}
      <rampLegendSettings useContinuousLegend="1" orientation="2" direction="0" minimumLabel="{{ scale.ends[0] }}{{ unit }}" maximumLabel="{{ scale.ends[1] }}{{ unit }}"/>
    </colorrampshader>
  </rastershader>
</rasterrenderer>
